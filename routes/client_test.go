package routes_test

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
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
	// answers are for the next questions, in order.
	answers []protocol.Raw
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
	case "accept", "decline":
		c.answers = append(c.answers, protocol.Object{}.WithText("action", verb).With("content", protocol.Raw(cmp.Or(rest, "{}"))).Raw())
	case ">", "!":
		name, params, _ := strings.Cut(rest, " ")
		return c.converse(name, cmp.Or(params, "{}"), verb == ">")
	default:
		c.t.Fatalf("unknown line %q", line)
	}
	return nil
}

// converse makes a call, and makes it again for as long as it has answers to a modern server's questions.
func (c *client) converse(name, params string, wantsAnswer bool) []string {
	heard := c.send(c.request(name, params, wantsAnswer))
	for len(c.answers) > 0 {
		result, _ := protocol.ParseObject(protocol.Raw(heard[len(heard)-1])) // an error is no object, and has no questions
		var answers protocol.Object
		for _, question := range result.Object("inputRequests") {
			answers = answers.With(question.Name, c.nextAnswer())
		}
		if answers == nil {
			c.t.Fatalf("%s left answers unused: %s", name, heard)
		}
		retry := protocol.Object{}.With(protocol.ParamAnswers, answers.Raw()).With(protocol.ParamState, result.Get(protocol.ParamState))
		heard = append(heard, c.send(c.request(name, params, true, retry...))...)
	}
	return heard
}

func (c *client) nextAnswer() protocol.Raw {
	if len(c.answers) == 0 {
		c.t.Fatal("the script has no answer for a question")
	}
	answer := c.answers[0]
	c.answers = c.answers[1:]
	return answer
}

var numbers = regexp.MustCompile(`\[0\.\.(\d+)\]`)

func (c *client) request(name, text string, wantsAnswer bool, more ...protocol.Member) *http.Request {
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
	m.Params = append(m.Params, more...)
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
	defer func() { must(c.t, resp.Body.Close()) }()
	if id := resp.Header.Get(protocol.HeaderSession); id != "" {
		c.header.Set(protocol.HeaderSession, id)
	}
	if resp.StatusCode != http.StatusOK {
		heard = append(heard, fmt.Sprint("HTTP ", resp.StatusCode))
	}
	lines := bufio.NewScanner(resp.Body)
	lines.Buffer(nil, 1<<30)
	for lines.Scan() {
		line := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "data:"))
		if !strings.HasPrefix(line, "{") {
			continue
		}
		m, err := protocol.ParseObject(protocol.Raw(line))
		must(c.t, err)
		switch {
		case m.Get("method") != nil:
			heard = append(heard, strings.TrimSpace(m.Text("method")+" "+string(m.Get("params"))))
			if id := m.Get("id"); id != nil {
				c.answerRequest(id)
			}
		case m.Get("error") != nil:
			heard = append(heard, "error "+string(m.Get("error")))
		default:
			heard = append(heard, string(m.Get("result")))
		}
	}
	must(c.t, lines.Err())
	return heard
}

// answerRequest answers a legacy server's question.
func (c *client) answerRequest(id protocol.Raw) {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, c.nextAnswer())
	req, err := http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.url, strings.NewReader(body))
	must(c.t, err)
	req.Header = c.header.Clone()
	req.Header.Set("Content-Type", "application/json")
	wantParts(c.t, c.send(req), "HTTP 202")
}
