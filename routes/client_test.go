package routes_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"mcpproxy/internal/protocol"
)

// client plays the lines of a fixture's calls.
type client struct {
	t      *testing.T
	url    string
	http   *http.Client
	header http.Header
	// capabilities is nil for a legacy client.
	capabilities protocol.Raw
}

func newClient(t *testing.T, url string) *client {
	c := &client{t: t, url: url, header: http.Header{}, http: &http.Client{Transport: &http.Transport{}, Timeout: time.Minute}}
	t.Cleanup(c.http.CloseIdleConnections)
	return c
}

// obey carries out one line, and gives what came back.
func (c *client) obey(line string) []string {
	verb, rest, _ := strings.Cut(line, " ")
	switch verb {
	case "", "#":
	case "modern":
		c.capabilities = protocol.Raw(cmp.Or(rest, "{}"))
	case "legacy":
		c.capabilities = nil
	case "header":
		name, value, _ := strings.Cut(rest, ": ")
		c.header.Set(name, value)
	case ">", "!":
		name, params, _ := strings.Cut(rest, " ")
		return c.send(c.request(name, cmp.Or(params, "{}"), verb == ">"))
	default:
		c.t.Fatalf("unknown line %q", line)
	}
	return nil
}

var numbers = regexp.MustCompile(`\[0\.\.(\d+)\]`)

func (c *client) request(name, text string, wantsAnswer bool) *http.Request {
	params, err := protocol.ParseObject(protocol.Raw(numbers.ReplaceAllStringFunc(text, func(short string) string {
		last, _ := strconv.Atoi(numbers.FindStringSubmatch(short)[1])
		list := make([]protocol.Raw, last+1)
		for i := range list {
			list[i] = protocol.Int(i)
		}
		return string(protocol.List(list))
	})))
	must(c.t, err)
	m := protocol.Message{Method: name, Params: params.Without("_meta"), Meta: params.Object("_meta")}
	if !strings.Contains(name, "/") && name != protocol.MethodInitialize {
		m.Method, m.Params = protocol.MethodCallTool, protocol.Object{}.WithText("name", name).With("arguments", m.Params.Raw())
	}
	if wantsAnswer {
		m.ID = protocol.Int(1)
	}
	header := c.header.Clone()
	header.Set("Content-Type", "application/json")
	if c.capabilities != nil {
		m.Meta = m.Meta.WithText(protocol.MetaVersion, string(protocol.Latest)).With(protocol.MetaCapabilities, c.capabilities).
			With(protocol.MetaClientInfo, protocol.Raw(`{"name":"script","version":"1"}`))
		header.Set(protocol.HeaderVersion, string(protocol.Latest))
		header.Set(protocol.HeaderMethod, m.Method)
		if field := protocol.NameField(m.Method); field != "" {
			header.Set(protocol.HeaderName, m.Params.Text(field))
		}
	}
	req, err := http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.url, bytes.NewReader(m.Append(nil)))
	must(c.t, err)
	req.Header = header
	return req
}

func (c *client) send(req *http.Request) (heard []string) {
	resp, err := c.http.Do(req)
	must(c.t, err)
	body, err := io.ReadAll(resp.Body)
	must(c.t, cmp.Or(err, resp.Body.Close()))
	if id := resp.Header.Get(protocol.HeaderSession); id != "" {
		c.header.Set(protocol.HeaderSession, id)
	}
	if resp.StatusCode != http.StatusOK {
		heard = append(heard, fmt.Sprint("HTTP ", resp.StatusCode))
	}
	for line := range strings.Lines(string(body)) {
		if line = strings.TrimSpace(strings.TrimPrefix(line, "data:")); !strings.HasPrefix(line, "{") {
			continue
		}
		m, err := protocol.ParseObject(protocol.Raw(line))
		must(c.t, err)
		switch {
		case m.Get("method") != nil:
			heard = append(heard, strings.TrimSpace(m.Text("method")+" "+string(m.Get("params"))))
		case m.Get("error") != nil:
			heard = append(heard, "error "+string(m.Get("error")))
		default:
			heard = append(heard, string(m.Get("result")))
		}
	}
	return heard
}
