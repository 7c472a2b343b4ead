package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/server"
	"mcpproxy/routes"
)

// Listener is the bound address of an App.
type Listener struct {
	net.Listener
	// URL is the MCP endpoint.
	URL string
}

// Listen binds the config's address.
func (a *App) Listen() (*Listener, error) {
	cfg := &a.started.Plan.Config.Server
	scheme := "http"
	if cfg.TLS != nil {
		scheme = "https"
	}
	l, err := listen(cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen or server.listen", err)
	}
	if l.Addr().Network() == "unix" {
		return &Listener{l, cfg.Listen}, nil
	}
	return &Listener{l, scheme + "://" + l.Addr().String() + server.Endpoint}, nil
}

func listen(address string) (net.Listener, error) {
	path, unix := strings.CutPrefix(address, "unix:")
	if !unix {
		return net.Listen("tcp", address)
	}
	// A socket file that nothing answers on was left by a process that was killed.
	if info, err := os.Stat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close()
		} else if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	return net.Listen("unix", path)
}

// Serve answers HTTP and reloads until ctx ends, and then lets the calls in flight finish.
func (a *App) Serve(ctx context.Context, l *Listener) error {
	stopAdmin, err := a.serveAdmin(a.server.Identify)
	if err != nil {
		return errors.Join(err, l.Close())
	}
	defer stopAdmin()
	stop, err := a.watch(ctx)
	if err != nil {
		return errors.Join(err, l.Close())
	}
	defer stop()
	errorLog, _ := zap.NewStdLogAt(a.logs.Logger, zap.DebugLevel) // fails only for an unknown level
	httpServer := &http.Server{Handler: a.server, ReadTimeout: server.ReadTimeout, IdleTimeout: 5 * time.Minute, ErrorLog: errorLog}
	failed := make(chan error, 1)
	go func() {
		if a.started.certificate == nil {
			failed <- httpServer.Serve(l)
			return
		}
		httpServer.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return a.certificate.Load(), nil }}
		failed <- httpServer.ServeTLS(l, "", "")
	}()
	a.announce(l.URL)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	a.logs.Info("shutting down")
	a.server.Drain()
	grace := time.Duration(a.grace.Load())
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if httpServer.Shutdown(patience) != nil || !a.server.AwaitHandovers(patience) {
		a.logs.Warn("calls were still running, and are cancelled", zap.Duration("after", grace))
		return httpServer.Close()
	}
	return nil
}

func (a *App) announce(url string) {
	a.logs.Info("serving", append([]zap.Field{zap.String("url", url)}, a.served()...)...)
	a.logs.flush()
}

// ServeStdio answers one client and reloads until its input or ctx ends, and then lets the calls in flight finish.
func (a *App) ServeStdio(ctx context.Context, in io.Reader, out io.Writer, caller routes.Caller) error {
	stopAdmin, err := a.serveAdmin(func(context.Context, http.Header) (routes.Caller, *routes.Lease, error) {
		return caller, a.tables.Acquire(), nil
	})
	if err != nil {
		return err
	}
	defer stopAdmin()
	stop, err := a.watch(ctx)
	if err != nil {
		return err
	}
	defer stop()
	a.announce("stdio")
	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		a.server.Drain()
		time.AfterFunc(time.Duration(a.grace.Load()), cancel)
	})()
	return a.server.ServeStdio(calls, in, out, caller)
}

// Table gives what is being served, for a call in this process. The caller releases it.
func (a *App) Table() *routes.Lease { return a.tables.Acquire() }
