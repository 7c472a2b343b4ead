package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"

	"mcpproxy/internal/auth"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server"
)

// contentPolicy lets a page run only the console's own files, and makes a browser refuse to parse a string as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// protectOrigin refuses other sites always, and the network until there is a token.
func (h *handler) protectOrigin(next http.Handler) http.Handler {
	forgery := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if h.Tables.Peek().Config.Admin.Token == "" && !server.Loopback(h.Listen) {
			h.writeError(w, http.StatusForbidden, "Beyond loopback only /metrics is served until admin.token is set")
		} else if problem := h.checkSite(r); problem != nil {
			h.writeError(w, http.StatusForbidden, "%s", problem.Message)
		} else if forgery.Check(r) != nil {
			h.writeError(w, http.StatusForbidden, "Only the console's own pages may change anything from a browser")
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// protectMetrics admits anyone who can reach the port, under any name. On loopback it still refuses DNS rebinding.
func (h *handler) protectMetrics(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if problem := h.checkSite(r); problem != nil && server.Loopback(h.Listen) {
			h.writeError(w, http.StatusForbidden, "%s", problem.Message)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (h *handler) checkSite(r *http.Request) *protocol.Error {
	cfg := h.Tables.Peek().Config
	site := cfg.Server
	if cfg.Admin.Token == "" {
		// The Host check is then the API's only defence against DNS rebinding.
		site.AllowedHosts = slices.DeleteFunc(slices.Clone(site.AllowedHosts), func(host string) bool { return host == "*" })
	} else {
		// The console's own origin, under whichever allowed name it was reached.
		site.AllowedOrigins = append(slices.Clip(site.AllowedOrigins), "http://"+r.Host, "https://"+r.Host)
	}
	return server.CheckSite(&site, h.Listen, r)
}

// requireToken asks for admin.token, if there is one. Comparing hashes hides its length too.
func (h *handler) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := h.Tables.Peek().Config.Admin.Token
		want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(auth.Bearer(r.Header)))
		// A reload may have removed the token since protectOrigin ran.
		open := token == "" && server.Loopback(h.Listen)
		if !open && (token == "" || subtle.ConstantTimeCompare(want[:], got[:]) != 1) {
			w.Header().Set("Www-Authenticate", `Bearer realm="admin"`)
			h.writeError(w, http.StatusUnauthorized, "Send admin.token in the header Authorization: Bearer TOKEN")
			return
		}
		next.ServeHTTP(w, r)
	})
}
