package app

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
)

// startHandlers gives a config's two handlers, with no listener between them and a fuzzer.
func startHandlers(f *testing.F, text string, mocks ...string) (a *App, admin http.Handler) {
	path := filepath.Join(f.TempDir(), "mcpproxy.yaml")
	must(f, os.WriteFile(path, []byte(text), 0o600))
	flags := []config.Override{{Path: []string{"admin", "listen"}, Value: "127.0.0.1:0"}}
	a, err := Start(f.Context(), Options{Source: Source{Files: []string{path}, Mocks: mocks, Flags: flags}, MemoryStore: true, Quiet: true, Log: io.Discard})
	must(f, err)
	f.Cleanup(a.Close)
	return a, a.adminHandler(a.server.Identify)
}

// exchangeWith makes a request such as "GET /api/calls". Header has names and values in turn.
func exchangeWith(handler http.Handler, request string, body []byte, header ...string) (int, protocol.Raw) {
	method, path, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequest(method, "http://localhost"+path, bytes.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	handler.ServeHTTP(w, r)
	return w.Code, w.Body.Bytes()
}

func wantNothingHeld(t *testing.T, a *App) {
	if stats := a.server.Stats(); stats.MemoryBytes != 0 || stats.InFlight != 0 {
		t.Fatalf("the server still holds %+v", stats)
	}
}

// FuzzWebhook checks that steps run once for a delivery with the right signature and a sound body, and otherwise never,
// and that they get the params that were sent.
func FuzzWebhook(f *testing.F) {
	const secret = "the-secret-of-the-fuzzer"
	for _, body := range []string{`{"a":[1,2.50,{"b":null}],"_meta":{}}`, `a=1&a=2&b=%C3%A9+x`, ``, `[1]`, `{"a":1,"a":2}`, `a=%ff`, ` {"\u0061":1e400} `} {
		f.Add([]byte(body), "sha256=00", false)
		f.Add([]byte(body), "", true)
	}
	a, _ := startHandlers(f, `
triggers:
  hook:
    webhook: {hmac_sha256: `+secret+`}
    steps: [{state: {incr: runs}, as: run}]
    respond: {run: "${{ run }}", params: "${{ params }}"}`)
	runs := 0
	f.Fuzz(func(t *testing.T, body []byte, forged string, form bool) {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(body)
		signature, contentType := hex.EncodeToString(mac.Sum(nil)), "application/json"
		if form {
			contentType = "application/x-www-form-urlencoded"
		}
		if bytes.Contains(body, []byte(secret[:10])) || len(forged) >= 43 {
			t.Skip() // it could be masked, or be the signature in one of its spellings
		}
		for _, wrong := range []string{forged, signature[:63], signature + "0"} {
			if status, reply := exchangeWith(a.server, "POST /hooks/hook", body, "Content-Type", contentType, "X-Signature", wrong); status != http.StatusUnauthorized {
				t.Fatalf("the signature %q got %d %s", wrong, status, reply)
			}
		}
		status, reply := exchangeWith(a.server, "POST /hooks/hook", body, "Content-Type", contentType, "X-Signature", signature)
		wantNothingHeld(t, a)
		got, err := protocol.ParseObject(reply)
		if err != nil || status != http.StatusOK && (status != http.StatusBadRequest || got.Object("error").Text("message") == "") {
			t.Fatalf("got %d %s", status, reply)
		}
		if status != http.StatusOK {
			return
		}
		if runs++; string(got.Get("run")) != fmt.Sprint(runs) {
			t.Fatalf("delivery %d got %s", runs, reply)
		}
		want := sentParams(bytes.TrimSpace(body))
		if params, _ := protocol.Decode(got.Get("params")); !protocol.SameValue(params, want) {
			t.Fatalf("the steps got %s, want %v", got.Get("params"), want)
		}
	})
}

// sentParams reads a body that was accepted.
func sentParams(body []byte) map[string]any {
	params := map[string]any{}
	if bytes.HasPrefix(body, []byte("{")) {
		value, _ := protocol.Decode(body)
		params, _ = value.(map[string]any)
	} else {
		fields, _ := url.ParseQuery(string(body))
		for name, values := range fields {
			params[name] = values[0]
			if len(values) > 1 {
				params[name] = protocol.Items(values)
			}
		}
	}
	delete(params, "_meta")
	return params
}

// FuzzStubs checks that a sandbox's setup is either refused and changes nothing, or is kept as it was put. One that is
// kept gives sound answers, counts one hit at most for a call, and never shows in another sandbox.
func FuzzStubs(f *testing.F) {
	for _, setup := range []string{
		`{"stubs":[{"route":"get","when":{"id":1},"respond":{"name":"${{ 1 }}"},"times":1},{"route":"get","fail":{"code":404,"message":"No"}}],"state":{"k":[1]}}`,
		`{"stubs":[{"route":"get","kind":"tool","params":{"id":1},"result":{"content":[],"isError":true},"notify":[{"method":"a/note","params":{}}]}]}`,
		`{"stubs":[{"route":"a/b","error":{"code":-32000,"message":"x","data":1}},{"route":"a://{id}","when":{"uri":"a://1"},"respond":"x"},{"route":"p","respond":"y"}]}`,
		`{"stubs":[{"route":"a/b","respond":{"n":1e400}},{"route":"p","result":{"messages":[]}}],"state":{}}`,
	} {
		f.Add([]byte(setup))
	}
	a, admin := startHandlers(f, `
tools: {get: {params: {id: integer}, result: {name: string}, respond: {name: plain}}}
methods: {a/b: {respond: {name: plain}}}
prompts: {p: {respond: plain}}
resources: {"a://{id}": {respond: plain}}`, "*")
	calls := []string{
		request("tools/call", `{"name":"get","arguments":{"id":1}}`), request("a/b", `{}`),
		request("prompts/get", `{"name":"p"}`), request("resources/read", `{"uri":"a://1"}`),
	}
	f.Fuzz(func(t *testing.T, setup []byte) {
		if bytes.Contains(setup, []byte("faults")) {
			t.Skip() // they wait, and cut connections
		}
		defer wantNothingHeld(t, a)
		defer exchangeWith(admin, "DELETE /api/sandboxes/own", nil)
		status, reply := exchangeWith(admin, "PUT /api/sandboxes/own", setup)
		kept, shown := exchangeWith(admin, "GET /api/sandboxes/own", nil)
		if status != http.StatusOK {
			refusal, _ := protocol.ParseObject(reply)
			if !slices.Contains([]int{400, 413, 422, 507}, status) || refusal.Text("error") == "" || kept != http.StatusNotFound {
				t.Fatalf("got %d %s, and then %d %s", status, reply, kept, shown)
			}
			return
		}
		if !bytes.Equal(reply, shown) || !shown.IsValid() {
			t.Fatalf("PUT gave %s, and GET %s", reply, shown)
		}
		for i, call := range calls {
			_, answer := exchangeWith(a.server, "POST /mcp?sandbox=own", []byte(call), "Accept", "application/json")
			var m protocol.Message
			if protocol.ParseUpstreamMessage(&m, answer) != nil || !m.IsResponse() || bytes.Contains(answer, []byte("Internal error")) && !bytes.Contains(setup, []byte("Internal")) {
				t.Fatalf("%s got %s", call, answer)
			}
			_, shown = exchangeWith(admin, "GET /api/sandboxes/own", nil)
			if hits := countHits(shown); hits > i+1 || hits == 0 && !bytes.Contains(answer, []byte("plain")) {
				t.Fatalf("%s got %s, with %d hits in all", call, answer, hits)
			}
			if _, other := exchangeWith(a.server, "POST /mcp", []byte(call)); !bytes.Contains(other, []byte("plain")) {
				t.Fatalf("outside the sandbox, %s got %s", call, other)
			}
		}
	})
}

func countHits(sandbox protocol.Raw) (hits int) {
	view, _ := protocol.ParseObject(sandbox)
	for _, raw := range view.List("stubs") {
		stub, _ := protocol.ParseObject(raw)
		n, _ := strconv.Atoi(string(stub.Get("hits")))
		hits += n
	}
	return hits
}
