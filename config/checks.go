package config

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/config/node"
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
func (c *checker) pos() node.Pos { return c.d.pathParts[len(c.d.pathParts)-1].pos }

func (c *checker) given(key string) bool { return c.Has(key) && !slices.Contains(c.unset, key) }

// invalid reports key's value. The message continues a sentence that starts with the key's path.
func (c *checker) invalid(key, hint, format string, args ...any) {
	if !c.failed[key] {
		c.d.failf(c.At(key), hint, "%s.%s %s", c.d.path(), key, fmt.Sprintf(format, args...))
	}
}

// missing reports that the struct lacks a key, or any of several.
func (c *checker) missing(what, hint string) {
	if !c.failed[what] && !c.Node.Flawed {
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
	switch lower := strings.ToLower(value); {
	case !strings.HasPrefix(lower, "http://") && !strings.HasPrefix(lower, "https://"):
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
func (c *checker) listenAddress(key, value, usualPort string) string {
	if path, ok := strings.CutPrefix(value, "unix:"); ok && path != "" {
		return "unix:" + c.d.constants.Resolve(c.At(key), path)
	}
	if host, port, err := net.SplitHostPort(value); err != nil || !isPort(port) || strings.ContainsAny(host, "/ ") {
		hint := fmt.Sprintf(`for example 127.0.0.1:%s or "[::1]:%[1]s", with no http:// and a port up to 65535`, usualPort)
		if isPort(value) {
			hint = "add the host, as in 127.0.0.1:" + value
		}
		c.invalid(key, hint, "must be HOST:PORT or unix:PATH")
	}
	return value
}
