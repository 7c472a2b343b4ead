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
			// With neither probe nor handshake, the first message is the step's own.
			c := newMCPClient(&streamable{endpoint: end}, key, nil, opts)
			if c.era.init("modern"); key.protocol == "legacy" {
				c.stateless.revision = protocol.LatestLegacy
			}
			c.retries, set.MCP[spec.Name] = 0, c
			c.cancel()
		}
	}
	return set, nil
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
	return nil, errors.New("this is a dry run")
}

type standInToken struct{}

func (standInToken) Do(context.Context, *HTTPRequest) (*HTTPResponse, error) {
	return &HTTPResponse{Status: http.StatusOK, Body: []byte(`{"access_token":"` + mask.Stars + `"}`)}, nil
}
