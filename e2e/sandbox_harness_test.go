package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// operated adds an admin listener, and more flags, to a config.
func operated(config string, args ...string) setup {
	return setup{Config: config, Args: append([]string{"--admin", "127.0.0.1:0"}, args...)}
}

// operator is a client of one proxy's admin API.
type operator struct {
	t   testing.TB
	url string
	via *http.Client
}

func (p *proxy) operator(t testing.TB) operator {
	var line struct{ URL string }
	must(t, json.Unmarshal([]byte(p.waitLog(t, "admin", 1)), &line))
	return operator{t, line.URL, &http.Client{Transport: p.HTTP}}
}

// try makes a request such as "GET /api/calls". Any goroutine may call it.
func (o operator) try(request, body string, status int) ([]byte, error) {
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(o.t.Context(), method, o.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := o.via.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != status {
		err = fmt.Errorf("%s: got status %d, want %d: %s", request, resp.StatusCode, status, data)
	}
	return data, err
}

func (o operator) do(request, body string, status int) []byte {
	o.t.Helper()
	data, err := o.try(request, body, status)
	must(o.t, err)
	return data
}

func (o operator) put(name, setup string) {
	o.t.Helper()
	o.do("PUT /api/sandboxes/"+name, setup, http.StatusOK)
}

// want checks that the reply to a GET holds some JSON.
func (o operator) want(path, want string) {
	o.t.Helper()
	wantJSON(o.t, o.do("GET "+path, "", http.StatusOK), want)
}

// in gives the same proxy under the URL that names a sandbox.
func (p *proxy) in(sandbox string) *proxy {
	named := *p
	named.URL += "?sandbox=" + sandbox
	return &named
}
