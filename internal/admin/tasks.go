package admin

import (
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"mcpproxy/routes/engine"
)

// Each task that is listed costs a read of the store.
const usualTasksListed, maxTasksListed = 100, 10_000

type taskView struct {
	ID         string            `json:"id"`
	Tool       string            `json:"tool"`
	Caller     string            `json:"caller"`
	Status     engine.TaskStatus `json:"status"`
	Message    string            `json:"message,omitzero"`
	Created    time.Time         `json:"created"`
	Updated    time.Time         `json:"updated"`
	Age        milliseconds      `json:"age_ms"`
	Cancelling bool              `json:"cancelling,omitzero"`
	Here       bool              `json:"here"`
}

type taskList struct {
	// Count is how many have not ended, of which Tasks may have only some.
	Count int        `json:"count"`
	Tasks []taskView `json:"tasks"`
}

func (h *handler) tasks(w http.ResponseWriter, r *http.Request) {
	limit := uint64(usualTasksListed)
	if r.URL.RawQuery != "" {
		text, named := strings.CutPrefix(r.URL.RawQuery, "limit=")
		var err error
		if limit, err = wholeNumber(text); !named || err != nil || limit > maxTasksListed {
			h.writeError(w, http.StatusBadRequest, "The query must be limit=N, with N from 0 to %d, or be left out", maxTasksListed)
			return
		}
	}
	running, count, err := h.Tasks.List(r.Context(), int(limit))
	if err != nil {
		h.writeError(w, http.StatusServiceUnavailable, "Listing the tasks: %v", err)
		return
	}
	list := taskList{Count: count}
	for _, task := range running {
		list.Tasks = append(list.Tasks, taskView{
			ID: task.ID, Tool: h.Masker.Text(task.Tool), Caller: h.Masker.Text(task.Caller), Status: task.Status, Message: h.Masker.Text(task.Message),
			Created: task.Created, Updated: task.Updated, Age: milliseconds(max(time.Since(task.Created), 0)), Cancelling: task.Cancelling, Here: task.Here,
		})
	}
	writeJSON(w, http.StatusOK, list)
}

func (h *handler) cancelTask(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	switch status, err := h.Tasks.CancelAny(r.Context(), id); {
	case err != nil:
		h.writeError(w, http.StatusServiceUnavailable, "Cancelling the task: %v", err)
	case status == "":
		h.writeError(w, http.StatusNotFound, "No such task is running; it may have ended")
	default:
		h.Logger.Info("an operator cancelled a task", zap.String("status", string(status)))
		writeJSON(w, http.StatusOK, map[string]engine.TaskStatus{"status": status})
	}
}
