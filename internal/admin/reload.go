package admin

import (
	"net/http"
	"time"
)

// ReloadStatus is how loading the config has gone. The load at start counts as the first attempt.
type ReloadStatus struct {
	// OK means that the last attempt is being served.
	OK          bool      `json:"ok"`
	LastAttempt time.Time `json:"last_attempt"`
	LastSuccess time.Time `json:"last_success"`
	Attempts    int       `json:"attempts"`
	Failures    int       `json:"failures"`
	// Problems are those of the last attempt, warnings included.
	Problems []Problem `json:"problems"`
	// NeedRestart names the changed settings that a reload can't apply.
	NeedRestart []string `json:"need_restart"`
}

// Problem is one thing wrong with a config, with secrets masked.
type Problem struct {
	File    string `json:"file,omitzero"`
	Line    int    `json:"line,omitzero"`
	Column  int    `json:"column,omitzero"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitzero"`
	Warning bool   `json:"warning,omitzero"`
	// Excerpt is the line as it was written, and under it a caret.
	Excerpt string `json:"excerpt,omitzero"`
}

func (h *handler) reloadStatus(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, h.ReloadStatus())
}

func (h *handler) reload(w http.ResponseWriter, r *http.Request) {
	if h.Reload(r.Context()) != nil {
		return // the client has left
	}
	if status := h.ReloadStatus(); status.OK {
		reply(w, http.StatusOK, status)
	} else {
		reply(w, http.StatusUnprocessableEntity, status)
	}
}
