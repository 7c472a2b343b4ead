package configtest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
	"mcpproxy/upstream/rest"
)

var errNoReply = errors.New("the test has no reply left")

// fakeUpstream replaces one upstream in one test run: as an MCP service, or as the network behind an HTTP one.
type fakeUpstream struct {
	run     *testRun
	spec    *upstream.Spec
	catalog *upstream.Catalog
}

func (s *Suite) upstreams(tr *testRun) *upstream.Set {
	set := &upstream.Set{HTTP: map[string]upstream.HTTPService{}, MCP: map[string]upstream.MCPService{}}
	for i := range s.specs {
		spec := &s.specs[i]
		service := &fakeUpstream{tr, spec, s.catalogs[spec.Name]}
		switch {
		case spec.TokenEndpoint:
			set.HTTP[spec.Name] = tokenEndpoint{}
		case spec.Config.Type == "http":
			set.HTTP[spec.Name] = rest.OfflineService{Spec: spec, Version: version, Sender: service}
		default:
			set.MCP[spec.Name] = service
		}
	}
	return set
}

type tokenEndpoint struct{}

func (tokenEndpoint) Do(context.Context, *upstream.HTTPRequest) (*upstream.HTTPResponse, error) {
	return &upstream.HTTPResponse{Status: http.StatusOK, Body: []byte(`{"access_token":"test-token"}`)}, nil
}

// queueReplies puts replies ahead of those that are left.
func (tr *testRun) queueReplies(upstreams config.Map[[]*config.TestReply]) {
	for _, e := range upstreams {
		tr.replies[e.Key] = slices.Concat(e.Value, tr.replies[e.Key])
	}
}

// checkUsed reports the replies and answers of a call, or of a whole test, that nothing used.
func (tr *testRun) checkUsed(decl *config.TestCall) {
	for _, e := range decl.Upstreams {
		if left := tr.replies[e.Key]; len(left) > 0 && slices.Contains(e.Value, left[0]) {
			tr.failf(left[0].Pos(), "remove it, if the route is right not to ask", "this reply of upstream %q was never used", e.Key)
		}
	}
	for _, e := range decl.Answers {
		if !tr.usedAnswers[e.Value] {
			tr.failf(e.Pos, "remove its answer, if the route is right not to ask", "the question %q was never asked", e.Key)
		}
	}
}

// nextReply records a request, and gives its reply once that is due. Its errors are those of a network.
func (u *fakeUpstream) nextReply(ctx context.Context, request map[string]any) (*config.TestReply, error) {
	tr, name := u.run, u.spec.Name
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	request["upstream"] = strings.TrimPrefix(name, tr.Pack.Own(""))
	tr.requests = append(tr.requests, request)
	if len(tr.replies[name]) == 0 {
		if tr.failures == nil {
			tr.failf(tr.current.At("upstreams"), "add one under upstreams."+name, "upstream %q has no reply left\nrequest: %s", name, tr.formatValue(request))
		}
		return nil, errNoReply
	}
	reply := tr.replies[name][0]
	tr.replies[name] = tr.replies[name][1:]
	wait, failure := reply.Delay, error(nil)
	if timeout := u.spec.Config.Timeout; timeout > 0 && wait >= timeout {
		wait, failure = timeout, os.ErrDeadlineExceeded
	} else if reply.Unreachable {
		failure = &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("the test says that it is unreachable")}
	}
	// Even a reply with no delay lets the steps beside this one send their requests, as they would live.
	if err := tr.clock.Sleep(ctx, wait); err != nil {
		return nil, err
	}
	return reply, failure
}

// RoundTrip implements http.RoundTripper.
func (u *fakeUpstream) RoundTrip(req *http.Request) (*http.Response, error) {
	reply, err := u.nextReply(req.Context(), u.describe(req))
	if err != nil {
		return nil, err
	}
	var contentType config.Map[string]
	for key, mediaType := range map[string]string{"json": "application/json", "text": "text/plain; charset=utf-8", "xml": "application/xml; charset=utf-8"} {
		if reply.Has(key) {
			contentType = config.Map[string]{{Key: "Content-Type", Value: mediaType}}
		}
	}
	body := append(reply.JSON.JSON(), reply.Text+reply.XML...)
	return &http.Response{
		StatusCode: reply.Status, Header: header(contentType, reply.Headers), Request: req,
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}, nil
}

// describe gives a request in the words of an http step, with its path taken from the upstream's url.
func (u *fakeUpstream) describe(req *http.Request) map[string]any {
	base, _ := url.Parse(u.spec.Config.URL) // checked at load
	request := map[string]any{
		"method": req.Method, "path": strings.TrimPrefix(req.URL.EscapedPath(), strings.TrimSuffix(base.EscapedPath(), "/")),
		"query": pairs(req.URL.RawQuery), "headers": engine.HeaderValue(req.Header),
	}
	if req.Body == nil {
		return request
	}
	body, _ := io.ReadAll(req.Body) // it is in memory
	request["body"] = strings.ToValidUTF8(string(body), "\uFFFD")
	if mediaType := req.Header.Get("Content-Type"); strings.Contains(mediaType, "json") {
		request["json"] = decoded(body)
	} else if strings.Contains(mediaType, "x-www-form-urlencoded") {
		request["form"] = pairs(string(body))
	}
	return request
}

// pairs decodes a query or a form. A name that is repeated gives a list.
func pairs(encoded string) map[string]any {
	parsed, _ := url.ParseQuery(encoded) // a pair that can't be read is left out
	fields := make(map[string]any, len(parsed))
	for name, values := range parsed {
		fields[name] = protocol.Items(values)
		if len(values) == 1 {
			fields[name] = values[0]
		}
	}
	return fields
}

// Call implements upstream.MCPService.
func (u *fakeUpstream) Call(ctx context.Context, call *upstream.Call) (*upstream.Result, error) {
	request := map[string]any{"method": call.Method, "params": decoded(call.Params.Raw()), "headers": engine.HeaderValue(call.Header)}
	if key := map[string]string{protocol.MethodCallTool: "tool", protocol.MethodGetPrompt: "prompt"}[call.Method]; key != "" {
		request[key], request["params"] = call.Params.Text("name"), decoded(call.Params.Object("arguments").Raw())
	}
	reply, err := u.nextReply(ctx, request)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, rest.NetworkError(err)
	}
	if call.Listener != nil {
		for _, notice := range reply.Notifications {
			if err := call.Listener.Notified(notice.Method, object(notice.Params), nil); err != nil {
				return nil, err
			}
		}
	}
	if e := reply.Error; e != nil {
		return nil, &protocol.Error{Code: e.Code, Message: e.Message, Data: e.Data.JSON()}
	}
	fields, meta := protocol.SplitMeta(object(reply.Result))
	return &upstream.Result{Fields: fields.Without("resultType"), Meta: meta}, nil
}

// Notify implements upstream.MCPService.
func (u *fakeUpstream) Notify(ctx context.Context, call *upstream.Call) error {
	_, err := u.Call(ctx, call)
	return err
}

// Catalog implements upstream.MCPService.
func (u *fakeUpstream) Catalog() *upstream.Catalog { return u.catalog }

// ChangeSubscriptions implements upstream.MCPService. A test has no subscribers.
func (*fakeUpstream) ChangeSubscriptions(context.Context, upstream.SubscriptionChanges) {}
