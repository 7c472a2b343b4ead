package main

import (
	"bytes"
	"context"
	"embed"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"text/template"
	"time"

	"mcpproxy/bench/peers/work"
)

//go:embed configs/*
var configs embed.FS

// A testbed is what all the measurements of a run share.
type testbed struct {
	cores cores
	// dir holds binaries, configs and logs.
	dir string
	// The same upstreams are served in the clear, over TLS with HTTP/1.1, and with HTTP/2.
	plain, http1, http2 *httptest.Server
	issuer              *issuer
	// redises counts the Redis processes that have not ended.
	redises *sync.WaitGroup
}

// newTestbed starts the upstreams. Close must follow.
func newTestbed(dir string) (r testbed, err error) {
	r.dir, r.redises = dir, new(sync.WaitGroup)
	if r.cores, err = findCores(); err != nil {
		return r, err
	}
	if r.issuer, err = startIssuer(); err != nil {
		return r, err
	}
	handler := upstreams()
	r.plain, r.http1, r.http2 = httptest.NewServer(handler), httptest.NewTLSServer(handler), httptest.NewUnstartedServer(handler)
	r.http2.EnableHTTP2 = true
	r.http2.StartTLS()
	return r, nil
}

func (r testbed) close() {
	r.redises.Wait()
	for _, s := range []*httptest.Server{r.plain, r.http1, r.http2, r.issuer.Server} {
		s.Close()
	}
}

// env is the environment of a server, which its config may read.
func (r testbed) env(s server) []string {
	var env []string
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "MCPPROXY_") {
			env = append(env, variable)
		}
	}
	return append(append(env, s.env...), "GOMAXPROCS=1", "SHOP_TOKEN="+work.ShopToken, "UPSTREAM_URL="+r.plain.URL,
		"HTTP1_URL="+r.http1.URL, "HTTP2_URL="+r.http2.URL, "ISSUER_URL="+r.issuer.URL)
}

// writeConfigs writes the named files of configs/ to a new folder, with the files that they refer to, and gives their -c flags.
// The proxy watches that folder, so the logs must be written elsewhere.
func (r testbed) writeConfigs(names string) (flags []string, err error) {
	dir, err := os.MkdirTemp(r.dir, "config")
	if err != nil {
		return nil, err
	}
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.http1.Certificate().Raw})
	err = os.WriteFile(filepath.Join(dir, "ca.pem"), ca, 0o600)
	for name := range strings.FieldsSeq(names) {
		path := filepath.Join(dir, name+".yaml")
		flags, err = append(flags, "-c", path), errors.Join(err, expand(path, work.Catalogue()))
	}
	return flags, errors.Join(err, expand(filepath.Join(dir, "openapi.json"), work.Catalogue()[:smallAPI]))
}

// expand writes the file of configs/ that has path's name, with its loops run over names.
func expand(path string, names []string) error {
	name := filepath.Base(path)
	source, err := template.New(name).Delims("<%", "%>").ParseFS(configs, "configs/"+name)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := source.Execute(&text, names); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o600)
}

// startRedis runs an empty Redis beside the load, until ctx ends, and gives its URL.
func (r testbed) startRedis(ctx context.Context) (string, error) {
	addr, err := freeAddress()
	if err != nil {
		return "", err
	}
	host, port, _ := net.SplitHostPort(addr)
	cmd := exec.CommandContext(ctx, "redis-server", "--bind", host, "--port", port, "--save", "")
	if err := cmd.Start(); err != nil {
		return "", err
	}
	r.redises.Go(func() { _ = cmd.Wait() }) // it ends by being killed
	for start := time.Now(); time.Since(start) < hangTimeout; time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", addr); err == nil {
			return "redis://" + addr, conn.Close()
		}
	}
	return "", fmt.Errorf("redis-server did not start within %v", hangTimeout)
}
