package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"time"
)

const (
	modernVersion = "2026-07-28"
	legacyVersion = "2025-11-25"

	// callers is the number of calls in flight.
	callers = 32
	// Every request id has ten digits: a 1, two for the caller, and seven that count its calls.
	firstID, idsPerCaller = 1_000_000_000, 10_000_000
	maxPages              = 1000
	// hangTimeout is how long a server may take to start or to answer.
	hangTimeout = 30 * time.Second
)

// A transport carries one caller's requests.
type transport interface {
	// exchange sends a request, and adds the messages that come back to answer.
	exchange(request []byte, answer *bytes.Buffer) error
}

// A caller makes one workload's call, over and over. It must cost less than any server, so it decodes an answer only
// if that differs, other than by its id, from the last that it verified.
type caller struct {
	workload workload
	via      transport
	number   int
	calls    int
	// template and verified are the request and the last good answer, split at each place where the id goes.
	template, verified [][]byte
	request            []byte
	answer             bytes.Buffer
}

func newCaller(w workload, via transport, number int) *caller {
	template := bytes.Split(w.request(firstID, ""), []byte(strconv.Itoa(firstID)))
	return &caller{workload: w, via: via, number: number, template: template}
}

// call makes one call, with all its pages, and checks the answer.
func (c *caller) call() error {
	c.calls++
	n := firstID + c.number*idsPerCaller + c.calls%idsPerCaller
	id := strconv.Itoa(n)
	c.request = append(c.request[:0], c.template[0]...)
	for _, part := range c.template[1:] {
		c.request = append(append(c.request, id...), part...)
	}
	c.answer.Reset()
	for request, pages := c.request, 0; request != nil; pages++ {
		if pages == maxPages {
			return fmt.Errorf("the list has not ended after %d pages", maxPages)
		}
		start := c.answer.Len()
		if err := c.via.exchange(request, &c.answer); err != nil {
			return err
		}
		request = nil
		if cursor := nextCursor(c.answer.Bytes()[start:]); cursor != "" {
			request = c.workload.request(n, cursor)
		}
	}
	answer := c.answer.Bytes()
	if joins(answer, c.verified, id) {
		return nil
	}
	if err := c.workload.verify(answer, id); err != nil {
		return fmt.Errorf("wrong answer: %w; got %.500s", err, answer)
	}
	c.verified = bytes.Split(bytes.Clone(answer), []byte(id))
	return nil
}

// joins reports whether data is the parts with id between them.
func joins(data []byte, parts [][]byte, id string) bool {
	for i, part := range parts {
		rest, ok := bytes.CutPrefix(data, part)
		if !ok || i == len(parts)-1 {
			return ok && len(rest) == 0
		}
		if data, ok = bytes.CutPrefix(rest, []byte(id)); !ok {
			break
		}
	}
	return false
}

func nextCursor(response []byte) string {
	if !bytes.Contains(response, []byte(`Cursor"`)) {
		return ""
	}
	var page struct{ Result struct{ NextCursor string } }
	_ = json.Unmarshal(response, &page) // verify reports what is malformed
	return page.Result.NextCursor
}

func (w workload) rpcMethod() string { return cmp.Or(w.method, "tools/call") }

// request writes the workload's call as one line.
func (w workload) request(id int, cursor string) []byte {
	params, meta := map[string]any{}, map[string]any{}
	if w.tool != "" {
		params["name"], params["arguments"] = w.tool, w.args
	} else {
		maps.Copy(params, w.args)
	}
	if cursor != "" {
		params["cursor"] = cursor
	}
	if !w.legacy {
		meta["io.modelcontextprotocol/protocolVersion"] = modernVersion
		meta["io.modelcontextprotocol/clientInfo"] = map[string]string{"name": "bench", "version": "1.0.0"}
		meta["io.modelcontextprotocol/clientCapabilities"] = struct{}{}
	}
	if w.progress != nil {
		meta["progressToken"] = strconv.Itoa(id)
	}
	if len(meta) > 0 {
		params["_meta"] = meta
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, w.rpcMethod(), encode(params))
}
