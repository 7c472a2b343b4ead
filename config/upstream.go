package config

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcpproxy/config/node"
)

// Upstream is an HTTP or MCP service that routes may call.
type Upstream struct {
	Origin
	Type     string          `key:"type" required:"true" enum:"http,mcp" doc:"What the service speaks."`
	URL      string          `key:"url" doc:"Where it is."`
	Protocol string          `key:"protocol" for:"mcp" enum:"modern,legacy,sse" doc:"For mcp: pins the era, or the old HTTP+SSE transport, which are otherwise detected."`
	Headers  Map[*node.Node] `key:"headers" is:"template" doc:"Sent with every request."`
	Timeout  time.Duration   `key:"timeout" positive:"true" doc:"How long one request may take. Default: as long as the route may, which for what is exposed is 30s unless this is longer."`
	OpenAPI  File            `key:"openapi" for:"http" doc:"The service's Swagger 2.0, OpenAPI 3.0 or 3.1 document."`
	Expose   *Expose         `key:"expose" doc:"What is served without a route of its own, or \"all\"."`

	EncodedSlashes bool          `key:"encoded_slashes" for:"http" doc:"Send a / or \\ in a path value as %2F or %5C, and not refuse it. Only for a service that routes before it decodes."`
	ForwardHeaders []string      `key:"forward_headers" doc:"The caller's headers to pass on. No others are."`
	Auth           *UpstreamAuth `key:"auth" credential:"true" doc:"The proxy's credentials for it."`
	TLS            *UpstreamTLS  `key:"tls" doc:"A private CA, and a client certificate."`
	Retries        int           `key:"retries" default:"2" doc:"How many more tries a request gets, if it is safe to repeat."`

	Command   string      `key:"command" for:"mcp" doc:"For mcp, in place of url: a program to start and talk to over stdio. A relative path starts from cwd."`
	Args      []string    `key:"args" for:"mcp" doc:"The command's arguments. No shell reads them."`
	Env       Map[string] `key:"env" for:"mcp" doc:"The command's variables, besides PATH, HOME and the like. It gets no others of the proxy's."`
	Cwd       Path        `key:"cwd" for:"mcp" doc:"The folder that the command runs in. Default: that of the file that names the command."`
	Shared    bool        `key:"shared" for:"mcp" doc:"Lets all callers use the same process or legacy session. Otherwise each has its own."`
	Processes int         `key:"processes" for:"mcp" positive:"true" doc:"How many processes one caller may have, and so how many of its custom-method calls run at once. Default: 1."`

	// API is what OpenAPI describes, once it has been converted; nil without a document.
	API *API
}

// Expose lists, as patterns in which * matches anything, what an upstream serves through the proxy.
// "expose: all" sets every list but Exclude to ["*"].
type Expose struct {
	Origin
	Tools      []string   `key:"tools" doc:"Tool name patterns."`
	Prompts    []string   `key:"prompts" doc:"Prompt name patterns."`
	Resources  []string   `key:"resources" doc:"Patterns of resource URIs and templates."`
	Methods    []string   `key:"methods" doc:"Custom method and notification name patterns."`
	Extensions []string   `key:"extensions" doc:"Extension id patterns."`
	Exclude    []string   `key:"exclude" doc:"Names to leave out, matched before prefix."`
	Prefix     string     `key:"prefix" doc:"Put before the name of each exposed tool and prompt."`
	Allow      *node.Node `key:"allow" is:"condition" doc:"Who may use and see all that is exposed."`
}

func (u *Upstream) check(c *checker) {
	if u.Retries < 0 || u.Retries > 10 {
		c.invalid("retries", "", "must be from 0 to 10")
	}
	if c.given("tls") && strings.HasPrefix(strings.ToLower(u.URL), "http://") {
		c.invalid("tls", "start the url with https://", "has no effect on a url that starts with http://")
	}
	u.checkAddress(c)
	u.checkOAuth(c)
	for _, k := range c.shape.keys {
		if k.upstreamType != "" && k.upstreamType != u.Type && c.given(k.name) && !c.failed["type"] {
			c.d.failf(c.KeyAt(k.name), "remove it, or change the type", "%s is for upstreams of type %s, and %s has type %s",
				k.name, k.upstreamType, c.d.path(), u.Type)
		}
	}
}

func (*Expose) word() string { return "all" }

func (e *Expose) setWord() {
	all := []string{"*"}
	e.Tools, e.Prompts, e.Resources, e.Methods, e.Extensions = all, all, all, all, all
}

// maxProcesses leaves room for several callers under the bound on one upstream's processes.
const maxProcesses = 32

// checkAddress checks that an upstream has a url or a command, and only the keys that go with it.
func (u *Upstream) checkAddress(c *checker) {
	refuse := func(needed, instead string, keys ...string) {
		for _, key := range keys {
			if c.given(key) {
				c.d.failf(c.KeyAt(key), instead, "%s is for upstreams with a %s, and %s has none", key, needed, c.d.path())
			}
		}
	}
	isMCP := u.Type == "mcp"
	switch {
	case c.failed["type"] && c.given("command"): // a missing url would be no cause
	case isMCP && c.atMostOne("url is for a server that is running, and command for one that the proxy starts", "url", "command") > 1:
	case c.given("url"):
		c.httpURL("url", u.URL)
		if isMCP {
			refuse("command", "remove it", "args", "env", "cwd", "processes")
		}
	case isMCP && c.given("command"):
		refuse("url", "remove it; a command gets its settings through args and env", "headers", "forward_headers", "auth", "tls")
		u.checkCommand(c)
	case !isMCP:
		c.missing("url", "for example url: https://api.example.com")
	case !c.failed["url"] && !c.failed["command"]:
		c.missing("url or command", "for example url: https://example.com/mcp, or command: npx")
	}
}

func (u *Upstream) checkCommand(c *checker) {
	hasNUL := func(text string) bool { return strings.Contains(text, "\x00") }
	switch words := strings.Fields(u.Command); {
	case u.Pack != nil:
		c.d.failf(c.KeyAt("command"), "run the server by itself, and take its url in a param", "a pack can't start a command")
	case len(words) == 0:
		c.invalid("command", "name a program, such as npx", "is empty")
	case strings.Contains(u.Command, "://"):
		c.invalid("command", "write it under url", "is a URL")
	case strings.ContainsAny(words[0], `/\`):
		// A path may have spaces.
	case len(words) > 1:
		c.invalid("command", "list its arguments under args, as in command: npx and args: [-y, NAME]", "must be only a program's name or path")
	}
	if slices.ContainsFunc(u.Args, hasNUL) {
		c.invalid("args", "", "has a NUL character, which no program can be given")
	}
	for _, e := range u.Env {
		if e.Key == "" || strings.Contains(e.Key, "=") || hasNUL(e.Key+e.Value) {
			c.d.failf(e.Pos, "write NAME: value", "%s.env has a name that is empty or holds \"=\", or a NUL character", c.d.path())
		}
	}
	if u.Protocol == "sse" {
		c.invalid("protocol", "remove it, or write modern or legacy", "can't be sse for a command, which speaks over stdio")
	}
	if u.Processes > maxProcesses {
		c.invalid("processes", "", "must be from 1 to %d", maxProcesses)
	}
	if u.Cwd == "" {
		u.Cwd = Path(c.d.constants.Resolve(c.At("command"), "."))
	}
	if dir, err := filepath.Abs(string(u.Cwd)); err == nil {
		u.Cwd = Path(dir)
	}
}
