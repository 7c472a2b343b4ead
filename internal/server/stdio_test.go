package server_test

import (
	"bufio"
	"context"
	"io"
	"testing"

	"mcpproxy/routes"
)

// stdioClient talks to a server over pipes.
type stdioClient struct {
	*response
	in io.WriteCloser
}

func (r *replica) dialStdio() stdioClient {
	stdin, in := io.Pipe()
	out, stdout := io.Pipe()
	ctx, cancel := context.WithTimeout(r.t.Context(), hangTimeout)
	go func() { stdout.CloseWithError(r.ServeStdio(ctx, stdin, stdout, routes.Caller{})) }()
	r.t.Cleanup(func() { cancel(); _, _ = in.Close(), out.Close() })
	return stdioClient{&response{t: r.t, lines: bufio.NewScanner(out)}, in}
}

func (c stdioClient) send(line string) stdioClient {
	c.t.Helper()
	_, err := io.WriteString(c.in, line+"\n")
	must(c.t, err)
	return c
}

func TestStdioServesOnAfterABadLine(t *testing.T) {
	c := start(t, shop).dialStdio()
	c.send("{").want("-32700")
	c.send(request(1, "initialize", initialize)).want("serverInfo")
	c.send(c.send(request(2, "tools/call", `{"name":"where"}`)).answerRoots()).want(`"id":2`, "file:///work")
}

func TestStdioGivesACancelledCallNoResponse(t *testing.T) {
	c := start(t, shop).dialStdio()
	c.send(request(1, "acme/slow", "{}")).send(request(2, "ping", "{}")).want(`"id":2`)
	must(t, c.send(cancelled(1)).in.Close())
	c.wantEnd()
}

func TestClosingStdinEndsQuestionsAndStreams(t *testing.T) {
	r := start(t, shop)
	asked, listening := r.dialStdio(), r.dialStdio()
	asked.send(request(1, "initialize", initialize)).want("serverInfo")
	asked.send(request(2, "tools/call", `{"name":"where"}`)).want("roots/list")
	must(t, asked.in.Close())
	asked.want("notifications/cancelled").want(`"id":2`, "closed its input").wantEnd()

	listening.send(listenRequest(`{"toolsListChanged":true}`)).want("acknowledged")
	must(t, listening.in.Close())
	listening.want(`"result"`).wantEnd()
	if n, err := r.Sessions(t.Context()); n != 0 || err != nil || r.Stats().Streams != 0 {
		t.Errorf("%d sessions and %d streams are left: %v", n, r.Stats().Streams, err)
	}
}
