package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// An httpTransport is one kept-alive connection. It writes requests by hand, as an http.Client would cost about as
// much as the fastest server.
type httpTransport struct {
	conn net.Conn
	in   *bufio.Reader
	// headers are the credential and the MCP header lines of every request.
	headers string
	out     []byte
	events  bytes.Buffer
	addr    string
}

func newHTTPTransport(conn net.Conn, key string, w workload) (*httpTransport, error) {
	t := &httpTransport{conn: conn, in: bufio.NewReaderSize(conn, 16<<10), addr: conn.RemoteAddr().String()}
	if key != "" {
		t.headers = "Authorization: Bearer " + key + "\r\n"
	}
	if w.legacy {
		return t, t.openSession()
	}
	t.headers += "MCP-Protocol-Version: " + modernVersion + "\r\nMcp-Method: " + w.rpcMethod() + "\r\n"
	if w.tool != "" {
		t.headers += "Mcp-Name: " + w.tool + "\r\n"
	}
	return t, nil
}

func (t *httpTransport) openSession() error {
	var answer bytes.Buffer
	header, err := t.post([]byte(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"`+
		legacyVersion+`","capabilities":{},"clientInfo":{"name":"bench","version":"1.0.0"}}}`), &answer)
	if err != nil {
		return err
	}
	session := header.Get("Mcp-Session-Id")
	if session == "" {
		return errors.New("initialize opened no session")
	}
	t.headers += "MCP-Protocol-Version: " + legacyVersion + "\r\nMcp-Session-Id: " + session + "\r\n"
	return t.exchange([]byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`), &answer)
}

func (t *httpTransport) exchange(request []byte, answer *bytes.Buffer) error {
	_, err := t.post(request, answer)
	return err
}

func (t *httpTransport) post(request []byte, answer *bytes.Buffer) (http.Header, error) {
	t.out = t.out[:0]
	for _, part := range []string{
		"POST /mcp HTTP/1.1\r\nHost: ", t.addr, "\r\n", t.headers,
		"Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n",
		"Content-Length: ", strconv.Itoa(len(request)), "\r\n\r\n",
	} {
		t.out = append(t.out, part...)
	}
	t.out = append(t.out, request...)
	if err := t.conn.SetDeadline(time.Now().Add(hangTimeout)); err != nil {
		return nil, err
	}
	if _, err := t.conn.Write(t.out); err != nil {
		return nil, err
	}
	res, err := http.ReadResponse(t.in, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = res.Body.Close() }()
	t.events.Reset()
	body := answer
	if strings.HasPrefix(res.Header.Get("Content-Type"), "text/event-stream") {
		body = &t.events
	}
	if _, err := body.ReadFrom(res.Body); err != nil {
		return nil, err
	}
	for line := range bytes.Lines(t.events.Bytes()) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			answer.Write(data)
		}
	}
	if res.StatusCode >= 300 {
		return nil, fmt.Errorf("HTTP %s: %.500s", res.Status, answer.Bytes())
	}
	return res.Header, nil
}
