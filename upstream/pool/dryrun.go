package pool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/mask"
	"mcpproxy/upstream"
	"mcpproxy/upstream/mcp"
	"mcpproxy/upstream/rest"
)

// DryRun gives services that build each request as real ones do, hand it to show as text, and fail.
// They contact nothing and need no closing. A token endpoint answers with a stand-in, and an MCP server has no catalogue.
func DryRun(specs []upstream.Spec, version string, show func(request string)) (set *upstream.Set, err error) {
	p := New(Options{Version: version})
	set, _ = p.Acquire(nil) // it can't fail without specs
	for _, spec := range specs {
		sender := printer{command: spec.Config.Command, show: show}
		if sender.command != "" {
			// A line for a process is the same message as the body of a request.
			spec.Config = &config.Upstream{Type: "mcp", URL: "http://stdin.invalid", Protocol: spec.Config.Protocol}
		}
		switch {
		case spec.TokenEndpoint:
			set.HTTP[spec.Name] = standInToken{}
		case spec.Config.Type == "http":
			set.HTTP[spec.Name], err = rest.NewEndpoint(&spec, p.opts.Version, sender)
		default:
			set.MCP[spec.Name], err = mcp.New(&spec, p.opts, sender)
		}
		if err != nil {
			return nil, fmt.Errorf("upstream %q: %w", spec.Name, err)
		}
	}
	return set, nil
}

var errDryRun = errors.New("this is a dry run")

// printer shows each request in place of sending it: whole, or as a line for the stdin of command, if there is one.
type printer struct {
	command string
	show    func(request string)
}

func (p printer) RoundTrip(req *http.Request) (*http.Response, error) {
	wire, err := httputil.DumpRequestOut(req, false)
	if err != nil {
		return nil, err
	}
	_, header, _ := strings.Cut(string(wire), "\r\n")
	text := fmt.Sprintf("%s %s\n%s", req.Method, req.URL, strings.ReplaceAll(header, "\r\n", "\n"))
	if p.command != "" {
		text = "STDIN " + p.command + "\n\n"
	}
	if req.GetBody != nil {
		reader, _ := req.GetBody() // it is in memory
		body, _ := io.ReadAll(reader)
		text += string(body)
	}
	p.show(text)
	return nil, errDryRun
}

type standInToken struct{}

func (standInToken) Do(context.Context, *upstream.HTTPRequest) (*upstream.HTTPResponse, error) {
	return &upstream.HTTPResponse{Status: http.StatusOK, Body: []byte(`{"access_token":"` + mask.Stars + `"}`)}, nil
}
