package admin

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

const (
	// maxBody bounds each value that is kept, and maxExchanged all that is kept of one call's exchanges.
	maxBody, maxExchanged = 16 << 10, 64 << 10
	// margin is read beyond a cut and dropped after masking, so that no part of a secret is left at the cut.
	margin = 4 << 10
)

// captured has the bodies of one call. They are masked when it ends, since only then are all its credentials known.
type captured struct {
	params, result, problem body
	// value is the route's own, where it has one apart from its result. toolError means that the problem went as isError.
	value     body
	toolError bool
	// nearestStub is an engine.StubMiss, which quotes params.
	nearestStub body

	mu        sync.Mutex // guards keptBytes
	keptBytes int
}

// body is the start of some text, or all of it.
type body struct {
	data []byte
	// size is that of the whole, and cut says that data is less.
	size int
	cut  bool
}

// message is a request to an upstream, or its response.
type message struct {
	// header has a line for each, as in HTTP.
	target, header, body body
}

func keep(data []byte, limit int) body {
	kept := data[:min(len(data), limit+margin)]
	return body{data: bytes.Clone(kept), size: len(data), cut: len(data) > limit}
}

func (b *body) mask(masker *mask.Masker) {
	b.data = masker.Bytes(b.data)
	if b.cut {
		b.data = bytes.Clone(b.data[:max(len(b.data)-margin, 0)])
	}
}

func newCaptured(req *routes.Request) *captured {
	params := req.Params.Raw()
	switch req.Method {
	case protocol.MethodCallTool, protocol.MethodGetPrompt:
		params = req.Params.Object("arguments").Raw()
	case protocol.MethodReadResource:
		params = protocol.Object{}.With("uri", req.Params.Get("uri")).Raw()
	}
	req.Captured = true
	return &captured{params: keep(params, maxBody)}
}

func (c *captured) message(target string, header http.Header, data []byte) *message {
	var lines []byte
	for _, name := range slices.Sorted(maps.Keys(header)) {
		value := mask.Stars
		if !mask.MayNameCredential(name) {
			value = strings.Join(header[name], ", ")
		}
		lines = append(lines, name+": "+value+"\n"...)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	keepPart := func(data []byte) body {
		if c.keptBytes >= maxExchanged {
			return body{size: len(data), cut: len(data) > 0}
		}
		limit := min(maxBody, maxExchanged-c.keptBytes)
		c.keptBytes += min(len(data), limit)
		return keep(data, limit)
	}
	return &message{keepPart([]byte(target)), keepPart(lines), keepPart(data)}
}

func (c *captured) finish(masker *mask.Masker, req *routes.Request, result *routes.Result, problem *protocol.Error, exchanges []*exchange) {
	switch problem = cmp.Or(problem, result.Failure); {
	case result.FollowedTask() != "":
		// The outcome is not kept here: it may hold secrets that only the task's run knows of. That run has its own entry.
	case problem != nil:
		c.problem, c.toolError = keep(problem.Object().Raw(), maxBody), result.Failure != nil
	case result.Pending != nil:
		c.result = keep(protocol.Object{}.With("inputRequests", result.Pending.Questions.Raw()).Raw(), maxBody)
	default:
		c.result = keep(result.Fields.Raw(), maxBody)
		if result.HasValue && !c.result.cut {
			value, _ := protocol.Marshal(result.Value) // it was written once already, into the fields
			c.value = keep(value, maxBody)
		}
	}
	if inv := result.Invocation; inv != nil && inv.Sandbox != nil && inv.StubMiss.Load() != nil {
		c.nearestStub = keep(encode(inv.StubMiss.Load()), maxBody)
	}
	masker, complete := result.Masker(req, masker)
	if !complete {
		for _, x := range exchanges {
			x.request, x.response = nil, nil // what can't be masked is not kept
		}
	}
	for _, b := range c.bodies(exchanges) {
		b.mask(masker)
	}
}

// bodies gives all that is kept of a call and its exchanges.
func (c *captured) bodies(exchanges []*exchange) []*body {
	bodies := []*body{&c.params, &c.result, &c.value, &c.problem, &c.nearestStub}
	for _, x := range exchanges {
		for _, m := range []*message{x.request, x.response} {
			if m != nil {
				bodies = append(bodies, &m.target, &m.header, &m.body)
			}
		}
	}
	return bodies
}
