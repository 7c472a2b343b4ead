package admin

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"time"

	"go.uber.org/zap"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/taskinfo"
	"mcpproxy/upstream"
)

func (h *handler) status(w http.ResponseWriter, _ *http.Request) {
	table := h.Tables.Peek()
	cfg := table.Config
	writeJSON(w, http.StatusOK, map[string]any{
		"name": h.Masker.Text(cfg.Server.Name), "version": h.Version, "started": h.started,
		"auth": cfg.Auth != nil && !cfg.Auth.None, "mock": len(table.Mocks()) > 0, "capture": cfg.Admin.Capture, "sandboxes": table.Sandboxes() != nil,
	})
}

type routeView struct {
	Kind        protocol.Kind      `json:"kind"`
	Name        string             `json:"name"`
	Title       string             `json:"title,omitzero"`
	Description string             `json:"description,omitzero"`
	Params      protocol.Raw       `json:"params,omitzero"`
	Result      protocol.Raw       `json:"result,omitzero"`
	Allow       string             `json:"allow,omitzero"`
	Upstreams   []string           `json:"upstreams,omitempty"`
	Mocked      bool               `json:"mocked,omitzero"`
	Source      string             `json:"source,omitzero"`
	Rules       []string           `json:"rules,omitempty"`
	Confirm     bool               `json:"confirm,omitzero"`
	Task        *taskinfo.Settings `json:"task,omitzero"`
	Helper      bool               `json:"helper,omitzero"`
	Search      bool               `json:"search,omitzero"`
}

func (h *handler) routes(w http.ResponseWriter, _ *http.Request) {
	var views []protocol.Raw
	for _, route := range h.Tables.Peek().Served() {
		entry := route.Entry
		view := routeView{
			Kind: route.Kind, Name: route.Name, Title: entry.Text("title"), Description: entry.Text("description"),
			Params: entry.Get("inputSchema"), Result: entry.Get("outputSchema"), Allow: route.Allow, Mocked: route.Mocked, Rules: route.Rules, Confirm: route.Confirms,
			Upstreams: slices.Compact(slices.Sorted(slices.Values(route.Upstreams))), Task: taskinfo.SettingsOf(route.Task), Helper: route.Helper, Search: route.Searchable,
		}
		if route.Params != nil {
			view.Params = route.Params.Published()
		} else if route.Kind == protocol.Prompt {
			view.Params = protocol.ArgumentsSchema(entry.List("arguments"))
		}
		if route.Result != nil {
			view.Result = route.Result.Published()
		}
		if route.Decl != nil && route.ExposedBy == "" {
			view.Source = source(route.Decl.Pos())
		}
		views = append(views, h.Masker.JSON(encode(view)))
	}
	writeJSON(w, http.StatusOK, map[string]any{"routes": views})
}

func source(at node.Pos) string {
	if at.Line == 0 {
		return ""
	}
	return at.String()
}

type upstreamView struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Address is a URL without its user and query, or a command without its arguments.
	Address   string         `json:"address"`
	State     upstream.State `json:"state"`
	Since     time.Time      `json:"since,omitzero"`
	LastError string         `json:"last_error,omitzero"`
	Sessions  int            `json:"sessions"`
	Processes int            `json:"processes"`
	Restarts  int            `json:"restarts"`
	// SignIns is nil without auth.sign_in, or if the store can't be read.
	SignIns         []signInView `json:"sign_ins,omitzero"`
	SignInPerCaller bool         `json:"sign_in_per_caller,omitzero"`
}

func (h *handler) upstreams(w http.ResponseWriter, r *http.Request) {
	table := h.Tables.Acquire()
	defer table.Release()
	var views []upstreamView
	for _, e := range table.Config.Upstreams {
		health, address := table.Health(e.Key), e.Value.Command
		// Masking comes first, since a secret may be the whole URL.
		if u, err := url.Parse(h.Masker.Text(e.Value.URL)); err == nil && address == "" {
			address = u.Path
			if u.Host != "" {
				address = u.Scheme + "://" + u.Host + u.Path
			}
		}
		views = append(views, upstreamView{
			Name: e.Key, Type: e.Value.Type, Address: h.Masker.Text(address), State: cmp.Or(health.State, upstream.Unused), Since: health.Since,
			LastError: h.Masker.Text(health.LastError), Sessions: health.Sessions, Processes: health.Processes, Restarts: health.Restarts,
			SignIns: h.signIns(r.Context(), table.Table, e.Key), SignInPerCaller: e.Value.Auth != nil && e.Value.Auth.SignIn != nil && e.Value.Auth.SignIn.PerCaller,
		})
	}
	writeJSON(w, http.StatusOK, map[string]any{"upstreams": views})
}

func (h *handler) resetState(w http.ResponseWriter, r *http.Request) {
	// Other processes may keep the other kind in the same store.
	served := []string{"live"}
	if mocks := h.Tables.Peek().Mocks(); mocks.All() {
		served = []string{"mock"}
	} else if len(mocks) > 0 {
		served = []string{"live", "mock"}
	}
	kinds, known := map[string][]string{"": served, "only=live": {"live"}, "only=mock": {"mock"}}[r.URL.RawQuery]
	if !known {
		h.writeError(w, http.StatusBadRequest, "The query must be only=live or only=mock, or be left out to reset the state that this process serves")
		return
	}
	for _, kind := range kinds {
		if err := h.Tables.Peek().ResetState(r.Context(), kind == "mock"); err != nil {
			h.writeError(w, http.StatusServiceUnavailable, "Resetting the %s state: %v", kind, err)
			return
		}
	}
	h.Logger.Info("reset the state", zap.Strings("state", kinds))
	w.WriteHeader(http.StatusNoContent)
}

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
	writeJSON(w, http.StatusOK, h.ReloadStatus())
}

func (h *handler) reload(w http.ResponseWriter, r *http.Request) {
	if h.Reload(r.Context()) != nil {
		return // the client has left
	}
	if status := h.ReloadStatus(); status.OK {
		writeJSON(w, http.StatusOK, status)
	} else {
		writeJSON(w, http.StatusUnprocessableEntity, status)
	}
}
