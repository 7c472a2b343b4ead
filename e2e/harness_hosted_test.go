package e2e

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"
)

// hosted is an MCP server, a REST path and their authorization server, which rotates refresh tokens.
type hosted struct {
	*httptest.Server

	mu sync.Mutex // guards the rest
	hostedState
}

type hostedState struct {
	// These replace what its metadata and its redirect say, unless they are empty.
	resource, issuer, tokenEndpoint, state string
	// issuerPath is added to the issuer that its resource metadata names.
	issuerPath string
	// uses is how many requests a token is good for, and life its expires_in. Zero means no limit.
	uses, life int
	// scope is what a token must have, and refusesAll makes every token bad.
	scope      string
	refusesAll bool
	// revocation is the status that its revocation endpoint answers with. Zero means that it names none.
	revocation int
	// secret, unless empty, is what a client must send in the form, though its metadata offers basic too.
	secret string

	signIns, renewals, refusedRenewals int
	// codes has the query of each authorization request.
	codes           map[string]url.Values
	access, refresh map[string]*hostedToken
}

type hostedToken struct {
	person, scope, resource string
	used                    int
}

func startHosted(t *testing.T) *hosted {
	h := &hosted{hostedState: hostedState{codes: map[string]url.Values{}, access: map[string]*hostedToken{}, refresh: map[string]*hostedToken{}}}
	server := mcp.NewServer(&mcp.Implementation{Name: "hosted"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "whoami"}, func(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: req.Extra.Header.Get("Person")}}}, nil, nil
	})
	mux := http.NewServeMux()
	mux.Handle("/mcp", h.guard(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})))
	mux.Handle("/me", h.guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(toJSON(claims{"person": r.Header.Get("Person")}))
	})))
	handle := func(path string, answer func(http.ResponseWriter, *http.Request) claims) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			h.with(func() { _, _ = w.Write(toJSON(answer(w, r))) })
		})
	}
	handle("/.well-known/oauth-protected-resource/mcp", func(http.ResponseWriter, *http.Request) claims {
		return claims{"resource": cmp.Or(h.resource, h.URL+"/mcp"), "authorization_servers": []string{h.URL + h.issuerPath}, "scopes_supported": []string{"read"}}
	})
	handle("/.well-known/oauth-authorization-server", func(http.ResponseWriter, *http.Request) claims {
		meta := claims{
			"issuer": cmp.Or(h.issuer, h.URL+h.issuerPath), "authorization_endpoint": h.URL + "/authorize", "token_endpoint": cmp.Or(h.tokenEndpoint, h.URL+"/token"),
			"registration_endpoint": h.URL + "/register", "code_challenge_methods_supported": []string{"S256"},
		}
		if h.secret != "" {
			meta["token_endpoint_auth_methods_supported"] = []string{"client_secret_post", "client_secret_basic"}
		}
		if h.revocation != 0 {
			meta["revocation_endpoint"] = h.URL + "/revoke"
		}
		return meta
	})
	handle("/revoke", func(w http.ResponseWriter, r *http.Request) claims {
		w.WriteHeader(h.revocation)
		if h.revocation != http.StatusOK {
			return claims{"error": "temporarily_unavailable", "error_description": r.FormValue("token")}
		}
		if r.FormValue("client_id") == "registered" {
			delete(h.refresh, r.FormValue("token"))
		}
		return nil
	})
	handle("/register", func(http.ResponseWriter, *http.Request) claims {
		return claims{"client_id": "registered", "client_secret": h.secret}
	})
	handle("/authorize", func(w http.ResponseWriter, r *http.Request) claims {
		code, query := rand.Text(), r.URL.Query()
		h.codes[code] = query
		w.Header().Set("Location", query.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {cmp.Or(h.state, query.Get("state"))}}.Encode())
		w.WriteHeader(http.StatusFound)
		return nil
	})
	handle("/token", h.token)
	h.Server = httptest.NewServer(mux)
	t.Cleanup(h.Close)
	return h
}

func (h *hosted) with(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

func (h *hosted) snapshot() (s hostedState) {
	h.with(func() { s = h.hostedState })
	return s
}

func (h *hosted) token(w http.ResponseWriter, r *http.Request) claims {
	if h.secret != "" && r.FormValue("client_secret") != h.secret {
		w.WriteHeader(http.StatusUnauthorized)
		return claims{"error": "invalid_client", "error_description": "no client has the secret " + r.FormValue("client_secret")}
	}
	var token hostedToken
	old, asked := h.refresh[r.FormValue("refresh_token")], h.codes[r.FormValue("code")]
	switch resource := r.FormValue("resource"); {
	case old != nil && old.resource == resource:
		delete(h.refresh, r.FormValue("refresh_token"))
		h.renewals++
		token = hostedToken{person: old.person, scope: old.scope, resource: resource}
	case asked != nil && asked.Get("resource") == resource && asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")):
		h.signIns++
		token = hostedToken{person: fmt.Sprint("person", h.signIns), scope: asked.Get("scope"), resource: resource}
	default:
		h.refusedRenewals++
		w.WriteHeader(http.StatusBadRequest)
		return claims{"error": "invalid_grant"}
	}
	access, refresh := "hosted-token-"+rand.Text(), "hosted-token-"+rand.Text()
	h.access[access], h.refresh[refresh] = &token, &token
	return claims{"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": h.life}
}

func (h *hosted) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := 0
		h.with(func() {
			switch token := h.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]; {
			case token == nil || h.refusesAll || h.uses > 0 && token.used >= h.uses:
				status = http.StatusUnauthorized
				w.Header().Set("WWW-Authenticate", "Bearer")
			case !strings.Contains(token.scope, h.scope):
				status = http.StatusForbidden
				w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+h.scope+`"`)
			default:
				token.used++
				r.Header.Set("Person", token.person+" "+token.scope)
			}
		})
		if status != 0 {
			w.WriteHeader(status)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// setup has a folder and a store file that all its processes share. URL in the config stands for the server's.
func (h *hosted) setup(t *testing.T, config string) setup {
	s := setup{Dir: folder(t.TempDir()), Env: []string{"XDG_STATE_HOME=" + t.TempDir(), "BROWSER=no-such-browser"}}
	s.Dir.write(t, configName, strings.ReplaceAll(config, "URL", h.URL))
	return s
}

// visitor is a command's standard error. It visits each authorization URL that is printed, as a person would.
type visitor struct{ text strings.Builder }

var printedURL = regexp.MustCompile(`open:\n  (http://127\.0\.0\.1\S+)\n`)

func (v *visitor) Write(data []byte) (int, error) {
	before := len(printedURL.FindAllString(v.text.String(), -1))
	v.text.Write(data)
	for _, match := range printedURL.FindAllStringSubmatch(v.text.String(), -1)[before:] {
		resp, err := http.Get(match[1])
		if err != nil {
			return 0, err
		}
		_ = resp.Body.Close()
	}
	return len(data), nil
}

// runSigningIn is runCLI with a person who signs in when asked to.
func runSigningIn(t *testing.T, s setup, args ...string) runResult {
	var stderr visitor
	cmd := s.command(testContext(t), t, args...)
	cmd.Stderr = &stderr
	stdout, _ := cmd.Output() // the exit code tells
	return runResult{Stdout: string(stdout), Stderr: stderr.text.String(), Exit: cmd.ProcessState.ExitCode()}
}
