package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"mcpproxy/internal/protocol"
)

// head is the HTTP side of a reply.
type head struct {
	Status int         `json:"status,omitempty"`
	Header http.Header `json:"-"`
	// Body is empty for an event stream.
	Body string `json:"body,omitempty"`
}

// dial makes an HTTP client that has sent nothing yet.
func (p *proxy) dial(t testing.TB, e era) *client {
	return &client{t: t, era: e, http: p, Header: http.Header{}}
}

// connect makes an HTTP client that is ready to call: in the legacy era it has a session.
func (p *proxy) connect(t testing.TB, e era) *client {
	t.Helper()
	c := p.dial(t, e)
	if e != modern {
		c.initialize()
	}
	return c
}

// mirrored finds what the modern era repeats in headers. It works on text, since a test's JSON may be broken on purpose.
var mirrored = map[string]*regexp.Regexp{
	"Mcp-Method": regexp.MustCompile(`(?i)"method":"([^"]*)"`),
	"Mcp-Name":   regexp.MustCompile(`"method":"(?:tools/call|prompts/get|resources/read)".*?clientCapabilities".*?"(?:name|uri)":"([^"]*)"`),
}

// request makes an HTTP request to the endpoint. A POST runs in the background; for other methods the
// head is in place on return.
func (c *client) request(method, body string) *inbox {
	ctx, cancel := context.WithCancel(c.t.Context())
	in := &inbox{messages: make(chan message, 64), drop: cancel}
	request, err := http.NewRequestWithContext(ctx, method, c.http.URL, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	if c.era == modern {
		request.Header.Set("Mcp-Protocol-Version", string(modern))
		for name, pattern := range mirrored {
			if match := pattern.FindStringSubmatch(body); match != nil {
				request.Header.Set(name, match[1])
			}
		}
	}
	maps.Copy(request.Header, c.Header)
	request.Host = c.Header.Get("Host")

	answered := make(chan struct{})
	go func() {
		defer cancel()
		defer close(in.messages)
		response, err := c.http.HTTP.RoundTrip(request)
		in.err = err
		if err != nil {
			close(answered)
			return
		}
		defer func() { _ = response.Body.Close() }()
		in.head.Status, in.head.Header = response.StatusCode, response.Header
		close(answered)
		in.err = in.readBody(ctx, response)
	}()
	if method != http.MethodPost {
		defer time.AfterFunc(hangTimeout, cancel).Stop()
		<-answered
	}
	return in
}

func (in *inbox) readBody(ctx context.Context, response *http.Response) error {
	contentType := response.Header.Get("Content-Type")
	if !strings.HasPrefix(contentType, "text/event-stream") {
		body, err := io.ReadAll(response.Body)
		in.head.Body = string(body)
		if err != nil || len(body) == 0 || !strings.HasPrefix(contentType, "application/json") {
			return err
		}
		return in.deliver(ctx, body)
	}
	for events := protocol.NewEventReader(response.Body, 64<<20); ; {
		event, err := events.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = in.deliver(ctx, event.Data)
		}
		if err != nil {
			return err
		}
	}
}

func (in *inbox) deliver(ctx context.Context, data []byte) error {
	m := message{raw: bytes.Clone(data)}
	if err := json.Unmarshal(data, &m); err != nil {
		return fmt.Errorf("reading the message %q: %w", data, err)
	}
	select {
	case in.messages <- m:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// pipe is the standard input and output of a proxy.
type pipe struct {
	stdin io.WriteCloser
	*inbox
}

func (p *pipe) send(text string) *inbox {
	_, _ = io.WriteString(p.stdin, text+"\n") // if the process is gone, the inbox says so
	return p.inbox
}

// dialStdio runs "serve --stdio" until the test ends, with a client that has sent nothing yet.
func dialStdio(t *testing.T, s setup, e era) (*proxy, *client) {
	t.Helper()
	cmd := s.command(context.Background(), t, "serve", "--stdio")
	running, c := dialCommand(t, cmd, e)
	return &proxy{process: running, folder: folder(cmd.Dir)}, c
}

// dialCommand is dialStdio for any server that ends with its input.
func dialCommand(t *testing.T, cmd *exec.Cmd, e era) (*process, *client) {
	t.Helper()
	stdin, err := cmd.StdinPipe()
	must(t, err)
	// StdoutPipe would be closed at exit, and lose the last answers.
	stdout, childStdout, err := os.Pipe()
	must(t, err)
	cmd.Stdout = childStdout
	running := startProcess(t, cmd, func(*process) { _ = stdin.Close() })
	must(t, childStdout.Close())

	in := &inbox{messages: make(chan message, 64)}
	go func() {
		defer close(in.messages)
		defer func() { _ = stdout.Close() }()
		lines := bufio.NewScanner(stdout)
		lines.Buffer(nil, 64<<20)
		for lines.Scan() {
			if in.err == nil {
				in.err = in.deliver(t.Context(), lines.Bytes())
			}
		}
	}()
	return running, &client{t: t, era: e, stdio: &pipe{stdin, in}}
}

// startStdio is dialStdio with a client that is ready to call, and a proxy that has loaded its config.
func startStdio(t *testing.T, s setup, e era) (*proxy, *client) {
	t.Helper()
	p, c := dialStdio(t, s, e)
	if e == modern {
		c.call("server/discover", "").wantResult(t, `{}`)
	} else {
		c.initialize()
	}
	return p, c
}
