package config

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// checker is handed to a struct's check method, if it has one, once its fields are set.
// It keeps quiet about keys that were already found wrong.
type checker struct {
	Origin
	d     *decoder
	shape *shape
	// failed holds the keys with errors, and those that a misspelt key probably meant.
	failed     map[string]bool
	hasUnknown bool
	// unset holds the keys that were written as null.
	unset []string
}

// pos returns the position of the name that the struct was written under.
func (c *checker) pos() Pos { return c.d.trail[len(c.d.trail)-1].pos }

func (c *checker) given(key string) bool { return c.Has(key) && !slices.Contains(c.unset, key) }

// invalid reports key's value. The message continues a sentence that starts with the key's path.
func (c *checker) invalid(key, hint, format string, args ...any) {
	if !c.failed[key] {
		c.d.failf(c.At(key), hint, "%s.%s %s", c.d.path(), key, fmt.Sprintf(format, args...))
	}
}

// missing reports that the struct lacks a key, or any of several.
func (c *checker) missing(what, hint string) {
	if !c.failed[what] && !c.Node.flawed {
		c.d.failf(c.pos(), hint, "%s needs %s", c.d.path(), what)
		c.failed[what] = true
	}
}

// atMostOne reports each of keys that was written after another, and returns how many were written.
func (c *checker) atMostOne(hint string, keys ...string) int {
	var found []string
	for _, f := range c.Node.Fields {
		if slices.Contains(keys, f.Key) && c.given(f.Key) {
			if found = append(found, f.Key); len(found) > 1 {
				c.d.failf(f.Pos, hint, "%s has both %s and %s", c.d.path(), found[0], f.Key)
			}
		}
	}
	return len(found)
}

// httpURL checks key's value, which is never shown since it may hold a password.
func (c *checker) httpURL(key, value string) {
	u, err := url.Parse(value)
	switch {
	case !strings.HasPrefix(strings.ToLower(value), "http://") && !strings.HasPrefix(strings.ToLower(value), "https://"):
		c.invalid(key, "write a whole URL, such as https://api.example.com/v1", "must start with http:// or https://")
	case err != nil || strings.ContainsAny(value, " \t"):
		c.invalid(key, "check the port, and percent-encode spaces and any % of its own", "is not a valid URL")
	case u.Hostname() == "":
		c.invalid(key, "write a whole URL, such as https://api.example.com/v1", "has no host")
	case u.Port() != "" && !isPort(u.Port()):
		c.invalid(key, "", "has a port above 65535")
	case u.Fragment != "":
		c.invalid(key, "remove it, or write # as %23", "has a #fragment, which is never sent")
	}
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// listenAddress checks key's value, and returns it with a socket's path resolved.
func (c *checker) listenAddress(key, value string) string {
	if path, ok := strings.CutPrefix(value, "unix:"); ok && path != "" {
		return "unix:" + c.d.constants.Resolve(c.At(key), path)
	}
	if host, port, err := net.SplitHostPort(value); err != nil || !isPort(port) || strings.ContainsAny(host, "/ ") {
		hint := "for example 127.0.0.1:8080 or \"[::1]:8080\", with no http:// and a port up to 65535"
		if isPort(value) {
			hint = "add the host, as in 127.0.0.1:8080"
		}
		c.invalid(key, hint, "must be HOST:PORT or unix:PATH")
	}
	return value
}

func (s *Server) check(c *checker) {
	s.Listen = c.listenAddress("listen", s.Listen)
	if s.PublicURL != "" {
		c.httpURL("public_url", s.PublicURL)
	}
}

func (*Expose) word() string { return "all" }

func (e *Expose) setWord() {
	all := []string{"*"}
	e.Tools, e.Prompts, e.Resources, e.Methods, e.Extensions = all, all, all, all, all
}

func (s *Secret) check(c *checker) {
	const hint = "write {env: NAME} or {file: PATH}"
	switch count := c.atMostOne(hint, "env", "file"); {
	case count == 0 && !c.hasUnknown:
		c.missing("env or file", hint)
	case count == 1 && s.Env != "" && s.Placeholder != "" && s.value(c.d.constants) == s.Placeholder:
		c.d.problems = append(c.d.problems, Problem{Pos: c.At("env"), Warning: true, Hint: "set it, and remove the placeholder",
			Message: fmt.Sprintf("%s has only its placeholder, since the variable %s is not set", c.d.path(), s.Env)})
	case count != 1 || s.value(c.d.constants) != "":
	case c.given("file"):
		c.invalid("file", "", "is empty")
	case strings.HasPrefix(s.Env, "$"):
		c.invalid("env", "leave out the $", "must be a variable's name")
	default:
		c.invalid("env", "set it in the environment of mcpproxy", "names the variable %s, which is unset or empty", c.Node.Get("env").Text)
	}
}

func (s *Secret) value(c *Constants) string {
	if s.Env != "" {
		value, _ := c.Getenv(s.Env)
		return cmp.Or(value, s.Placeholder)
	}
	text := strings.TrimPrefix(string(s.File.Data), "\uFEFF")
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
}

func (u *Upstream) check(c *checker) {
	if u.Retries < 0 || u.Retries > 10 {
		c.invalid("retries", "", "must be from 0 to 10")
	}
	if c.given("tls") && strings.HasPrefix(strings.ToLower(u.URL), "http://") {
		c.invalid("tls", "start the url with https://", "has no effect on a url that starts with http://")
	}
	u.checkAddress(c)
	for _, k := range c.shape.keys {
		if k.owner != "" && k.owner != u.Type && c.given(k.name) && !c.failed["type"] {
			c.d.failf(c.KeyAt(k.name), "remove it, or change the type", "%s is for upstreams of type %s, and %s has type %s",
				k.name, k.owner, c.d.path(), u.Type)
		}
	}
}

func (*Body) check(c *checker) {
	c.atMostOne("to make several calls, list them under steps", "http", "mcp")
	c.atMostOne("a route has one answer; to choose between them, use steps with if", "respond", "respond_raw", "fail", "replay")
}

func (*Step) check(c *checker) {
	actions := c.shape.keyNames()
	actions = actions[slices.Index(actions, "as")+1:]
	if c.atMostOne(`a step has one action: start the next step with "- "`, actions...) == 0 && !c.hasUnknown {
		c.missing("an action", "add one of "+orList(actions)+`; if and as go in the same "- " item as their action`)
	}
}
