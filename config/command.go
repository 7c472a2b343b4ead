package config

import (
	"path/filepath"
	"slices"
	"strings"
)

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
	switch {
	case strings.TrimSpace(u.Command) == "":
		c.invalid("command", "name a program, such as npx", "is empty")
	case strings.Contains(u.Command, "://"):
		c.invalid("command", "write it under url", "is a URL")
	case strings.ContainsAny(strings.Fields(u.Command)[0], `/\`):
		// A path may have spaces.
	case len(strings.Fields(u.Command)) > 1:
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
