package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

// DryRun gives services that build each request as real ones do, hand it to show as text, and fail.
// They contact nothing and need no closing. A token endpoint answers with a stand-in, and an MCP server has no catalogue.
func DryRun(specs []Spec, version string, show func(request string)) (*Set, error) {
	set := &Set{HTTP: map[string]HTTPService{}, MCP: map[string]MCPService{}}
	opts := NewPool(Options{Version: version}).opts
	for i := range specs {
		spec := &specs[i]
		key := spec.settings()
		if spec.Config.Command != "" {
			c := dryClient(newChildren(program{}), key, opts)
			c.children, c.stateless.conn = nil, shownInput{command: spec.Config.Command, show: show}
			set.MCP[spec.Name] = c
			continue
		}
		end, err := newEndpoint(key, opts.Version)
		if err != nil {
			return nil, fmt.Errorf("upstream %q: %w", spec.Name, err)
		}
		end.sender = shown(show)
		switch {
		case spec.TokenEndpoint:
			set.HTTP[spec.Name] = standInToken{}
		case key.kind == "http":
			set.HTTP[spec.Name] = &httpService{endpoint: end}
		default:
			set.MCP[spec.Name] = dryClient(&streamable{endpoint: end}, key, opts)
		}
	}
	return set, nil
}

// dryClient makes neither probe nor handshake, so its first message is the step's own.
func dryClient(t transport, key settings, opts Options) *mcpClient {
	c := newMCPClient(t, key, nil, opts)
	c.era.init("modern")
	if key.protocol == "legacy" || key.protocol == "sse" {
		c.stateless.revision = protocol.LatestLegacy
	}
	c.cancel()
	return c
}

var errDryRun = errors.New("this is a dry run")

// shownInput stands for a process. Nothing but roundTrip is called on a stateless session's connection.
type shownInput struct {
	connection
	command string
	show    func(request string)
}

func (s shownInput) roundTrip(_ context.Context, x *exchange) error {
	s.show(fmt.Sprintf("STDIN %s\n\n%s", s.command, x.message.Bytes()))
	return unavailable("was not started", errDryRun)
}

type shown func(request string)

func (show shown) RoundTrip(req *http.Request) (*http.Response, error) {
	wire, err := httputil.DumpRequestOut(req, false)
	if err != nil {
		return nil, err
	}
	_, header, _ := bytes.Cut(wire, []byte("\r\n"))
	text := fmt.Appendf(nil, "%s %s\n%s", req.Method, req.URL, strings.ReplaceAll(string(header), "\r\n", "\n"))
	if req.GetBody != nil {
		reader, _ := req.GetBody() // it is in memory
		body, _ := io.ReadAll(reader)
		text = append(text, body...)
	}
	show(string(text))
	return nil, errDryRun
}

type standInToken struct{}

func (standInToken) Do(context.Context, *HTTPRequest) (*HTTPResponse, error) {
	return &HTTPResponse{Status: http.StatusOK, Body: []byte(`{"access_token":"` + mask.Stars + `"}`)}, nil
}
