package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// statefulChildVariable makes the test binary serve statefulServer over stdio, in the era that it holds.
const statefulChildVariable = "E2E_STATEFUL_CHILD"

// statefulServer is an MCP server on the Go SDK that remembers one login, as a server written for one user does.
//
//	login {name}  remembers the name, and tells the subscribers of the resource me://name
//	whoami        gives it, or "nobody"
//	log_late      answers at once, and logs at the levels info and error once the file that "after" names exists
//	ask_late      asks a question once the file that "after" names exists, even if its call was cancelled
//	wait          answers once the file that "after" names exists
//
// The last two first make the file that "started" names, and ask_late ends by writing its outcome to "outcome".
func statefulServer(e era) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "stateful", Version: "1"}, &mcp.ServerOptions{
		SupportedProtocolVersions: []string{string(e)},
		SubscribeHandler:          func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler:        func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	server.AddResource(&mcp.Resource{URI: "me://name", Name: "name"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{}, nil
	})
	type arguments struct{ Name, Started, After, Outcome string }
	add := func(name string, run func(*mcp.ServerSession, arguments) string) {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				var args arguments
				_ = json.Unmarshal(req.Params.Arguments, &args) // there may be none
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(req.Session, args)}}}, nil
			})
	}
	var mu sync.Mutex
	user := "nobody"
	add("login", func(_ *mcp.ServerSession, args arguments) string {
		mu.Lock()
		defer mu.Unlock()
		user = args.Name
		_ = server.ResourceUpdated(context.Background(), &mcp.ResourceUpdatedNotificationParams{URI: "me://name"}) // a lost one fails its test
		return user
	})
	add("whoami", func(*mcp.ServerSession, arguments) string {
		mu.Lock()
		defer mu.Unlock()
		return user
	})
	wait := func(args arguments) {
		_ = os.WriteFile(args.Started, nil, 0o600) // the test gives up if it never appears
		for start := time.Now(); args.After != "" && !exists(args.After) && time.Since(start) < hangTimeout; {
			time.Sleep(5 * time.Millisecond)
		}
	}
	add("wait", func(_ *mcp.ServerSession, args arguments) string {
		wait(args)
		return "waited"
	})
	//nolint:staticcheck // the protocol has deprecated logging, but servers still use it
	add("log_late", func(session *mcp.ServerSession, args arguments) string {
		go func() {
			wait(args)
			for _, level := range []mcp.LoggingLevel{"info", "error"} {
				_ = session.Log(context.Background(), &mcp.LoggingMessageParams{Level: level, Data: "late"}) // a lost one fails its test
			}
		}()
		return "will log"
	})
	add("ask_late", func(session *mcp.ServerSession, args arguments) string {
		wait(args)
		outcome := "refused"
		if reply, err := session.Elicit(context.Background(), &mcp.ElicitParams{
			Message: "Delete the files of " + args.Name + "?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{}}`),
		}); err == nil {
			outcome = reply.Action
		}
		_ = os.WriteFile(args.Outcome, []byte(outcome), 0o600)
		return outcome
	})
	return server
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func serveStatefulChild(e string) {
	_ = statefulServer(era(e)).Run(context.Background(), &mcp.StdioTransport{}) // it ends with its input
}

// statefulChild gives the settings of an upstream that runs statefulServer as a process.
func statefulChild(t *testing.T, e era) string {
	self, err := os.Executable()
	must(t, err)
	return fmt.Sprintf("command: %q, protocol: %s, env: {%s: %q, GORACE: atexit_sleep_ms=0}", self, e, statefulChildVariable, string(e))
}

// statefulWeb is a legacy HTTP server that has a statefulServer for each session.
type statefulWeb struct {
	// settings are those of an upstream that calls it.
	settings string

	mu      sync.Mutex
	servers []*mcp.Server
}

func startStatefulWeb(t *testing.T) *statefulWeb {
	web := &statefulWeb{}
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server {
		web.mu.Lock()
		defer web.mu.Unlock()
		web.servers = append(web.servers, statefulServer(legacy))
		return web.servers[len(web.servers)-1]
	}, nil))
	t.Cleanup(server.Close)
	web.settings = at(server.URL, legacy)
	return web
}

// sessions counts those that are open.
func (web *statefulWeb) sessions() (n int) {
	web.mu.Lock()
	defer web.mu.Unlock()
	for _, server := range web.servers {
		n += len(slices.Collect(server.Sessions()))
	}
	return n
}

// startCartService is a REST service that wants the cookie from its /login, and keeps a cart in a second cookie:
// /fill?item=X sets it, and /cart gives it.
func startCartService(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, err := r.Cookie("sid")
		cart := "empty"
		if held, err := r.Cookie("cart"); err == nil {
			cart = held.Value
		}
		switch {
		case r.URL.Path == "/login":
			http.SetCookie(w, &http.Cookie{Name: "sid", Value: "login-cookie-0123456789"})
		case err != nil:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/fill":
			cart = r.FormValue("item")
			http.SetCookie(w, &http.Cookie{Name: "cart", Value: cart})
		}
		w.Header().Set("Content-Type", "text/plain")
		_, _ = fmt.Fprint(w, cart)
	}))
	t.Cleanup(server.Close)
	return server.URL
}
