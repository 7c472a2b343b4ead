package signin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

// redirectListener receives the browser's redirect on loopback.
type redirectListener struct {
	url     string
	server  *http.Server
	queries chan url.Values
}

func listenForRedirect(port int) (*redirectListener, error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, fmt.Errorf("listening for the redirect: %w", err)
	}
	l := &redirectListener{url: "http://" + listener.Addr().String() + "/callback", queries: make(chan url.Values, 1)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /callback", func(w http.ResponseWriter, r *http.Request) {
		page := "mcpproxy has the service's answer, and finishes signing in at the terminal. You can close this page.\n"
		if !r.URL.Query().Has("code") {
			page = "mcpproxy is not signed in: access was not granted. The terminal says why. You can close this page.\n"
		}
		_, _ = io.WriteString(w, page)
		select {
		case l.queries <- r.URL.Query():
		default:
		}
	})
	l.server = &http.Server{Handler: mux, ReadHeaderTimeout: requestTimeout}
	go func() { _ = l.server.Serve(listener) }() // it ends at close
	return l, nil
}

func (l *redirectListener) wait(ctx context.Context) (url.Values, error) {
	select {
	case query := <-l.queries:
		return query, nil
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil, errors.New("it was interrupted")
		}
		return nil, errors.New("no redirect came from the browser in time")
	}
}

// close lets the page be sent, but does not wait for a connection that a browser opened in advance.
func (l *redirectListener) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	if l.server.Shutdown(ctx) != nil {
		_ = l.server.Close()
	}
}

// checkRedirect reads the error last, since that of another issuer must not be shown (RFC 9207).
func checkRedirect(query url.Values, state string, server *Server) error {
	switch {
	case query.Get("state") != state:
		return errors.New("the redirect has the wrong state, so it does not belong to this sign-in")
	case !query.Has("iss") && server.AuthorizationResponseIssParameterSupported:
		return errors.New("the redirect names no issuer, though the authorization server says that it does")
	case query.Has("iss") && server.Issuer != "" && query.Get("iss") != server.Issuer:
		return fmt.Errorf("the redirect names the issuer %q, not %q", query.Get("iss"), server.Issuer)
	case query.Has("error"):
		return fmt.Errorf("the authorization server answered %q: %q", query.Get("error"), query.Get("error_description"))
	case query.Get("code") == "":
		return errors.New("the redirect has no code")
	}
	return nil
}
