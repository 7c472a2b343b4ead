// Package admin serves the operator's listener: metrics, the admin API and the console.
package admin

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/mask"
	"mcpproxy/routes"
	"mcpproxy/routes/tasks"
)

//go:embed console
var consoleFiles embed.FS

// Options is what the handler is made from.
type Options struct {
	// Listen is the address in force, which a reload does not change.
	Listen  string
	Version string
	// Metrics is served at /metrics.
	Metrics http.Handler
	Tables  *routes.Current
	Journal *Journal
	Tasks   *tasks.Manager
	// Memory is what requests are charged to.
	Memory *budget.Pool
	Masker *mask.Masker
	Logger *zap.Logger
	// Identify authenticates a try as the MCP endpoint would, and holds the table that it may run on.
	Identify func(context.Context, http.Header) (routes.Caller, *routes.Lease, error)
	// Reload reads the config again, and returns when ReloadStatus has the outcome.
	Reload       func(context.Context) error
	ReloadStatus func() ReloadStatus
}

type handler struct {
	Options
	started      time.Time
	runningTries atomic.Int32
	// questions maps the id of each open question to the chan protocol.Raw that receives its answer.
	questions sync.Map
}

// New makes the listener's handler. The settings that it obeys are those of the table being served.
func New(opts Options) http.Handler {
	h := &handler{Options: opts, started: time.Now()}
	api := http.NewServeMux()
	api.HandleFunc("GET /api/status", h.status)
	api.HandleFunc("GET /api/routes", h.routes)
	api.HandleFunc("GET /api/upstreams", h.upstreams)
	api.HandleFunc("GET /api/reload", h.reloadStatus)
	api.HandleFunc("POST /api/reload", h.reload)
	api.HandleFunc("DELETE /api/state", h.resetState)
	api.HandleFunc("GET /api/calls", h.calls)
	api.HandleFunc("GET /api/calls/{id}", h.call)
	api.HandleFunc("DELETE /api/calls", h.clearCalls)
	api.HandleFunc("GET /api/sandboxes", h.sandboxNames)
	api.HandleFunc("GET /api/sandboxes/{name}", h.getSandbox)
	api.HandleFunc("PUT /api/sandboxes/{name}", h.putSandbox)
	api.HandleFunc("DELETE /api/sandboxes/{name}", h.deleteSandbox)
	api.HandleFunc("GET /api/tasks", h.tasks)
	api.HandleFunc("DELETE /api/tasks/{id}", h.cancelTask)
	api.HandleFunc("POST /api/try", h.try)
	api.HandleFunc("POST /api/answers/{id}", h.answer)

	console, _ := fs.Sub(consoleFiles, "console") // the name is a valid path
	names, _ := fs.Glob(console, "*")             // and this a valid pattern
	pages := http.NewServeMux()
	for _, name := range append(names, "{$}") {
		pages.Handle("GET /"+name, http.FileServerFS(console))
	}
	metrics := http.NewServeMux()
	metrics.Handle("GET /metrics", opts.Metrics)
	mux := http.NewServeMux()
	mux.Handle("/api/", h.protectOrigin(h.requireToken(h.withAccount(h.dispatch(api)))))
	mux.Handle("/", h.protectOrigin(h.dispatch(pages)))
	mux.Handle("/metrics", h.protectMetrics(h.dispatch(metrics)))
	return mux
}

// dispatch refuses in JSON what mux has no handler for, where mux itself would answer in plain text.
func (h *handler) dispatch(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lacks := func(method string) bool {
			_, pattern := mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL})
			return pattern == ""
		}
		if !lacks(r.Method) {
			mux.ServeHTTP(w, r)
		} else if methods := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}, lacks); len(methods) > 0 {
			w.Header().Set("Allow", strings.Join(methods, ", "))
			h.writeError(w, http.StatusMethodNotAllowed, "This path takes %s", strings.Join(methods, " or "))
		} else {
			h.writeError(w, http.StatusNotFound, "No such path; the admin listener has /, /metrics and /api/{status,routes,upstreams,reload,state,calls,sandboxes,tasks,try}")
		}
	})
}

// encode gives a value as one line of JSON. Text from outside may hold bytes that are not UTF-8.
func encode(v any) []byte {
	data, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))
	if err != nil {
		return encode(errorBody{"encoding the reply: " + err.Error()})
	}
	return append(data, '\n')
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(v)) // the client has left
}

type errorBody struct {
	Error string `json:"error"`
}

func (h *handler) writeError(w http.ResponseWriter, status int, format string, args ...any) {
	writeJSON(w, status, errorBody{h.Masker.Text(fmt.Sprintf(format, args...))})
}
