package routes

import (
	"fmt"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
)

func (c *compiler) checkExpose(s *service) {
	expose := s.decl.Expose
	if expose == nil {
		return
	}
	s.guard = c.guard(expose.Allow)
	if expose.Prefix != "" && protocol.CheckToolName(expose.Prefix) != nil {
		c.errorf(expose.At("prefix"), `prefix %q may have only letters, digits, "_", "-" and "."`, expose.Prefix)
	}
	if s.decl.Type == "http" {
		return // it has no methods, whatever "all" stands for
	}
	for _, pattern := range expose.Methods {
		if protocol.Reserved(pattern) {
			c.hint(expose.At("methods"), fmt.Sprintf("the pattern %q can never match: that namespace is the protocol's", pattern),
				"expose tools, prompts and resources with the keys of those names")
		}
		for _, other := range c.plan.services {
			if clash := overlapping(pattern, expose, other.decl.Expose); clash != "" && other.decl.Type != "http" {
				c.hint(expose.At("methods"), fmt.Sprintf("the method pattern %q overlaps %q of upstream %q", pattern, clash, other.name),
					`a method can go to only one upstream: give each its own prefix, as in expose: {methods: ["acme/*"], tools: ["*"]}`)
			}
		}
	}
}

// overlapping gives a method pattern of theirs that some name fits along with pattern, or "".
func overlapping(pattern string, ours, theirs *config.Expose) string {
	if theirs == nil || protocol.MatchAny(theirs.Exclude, pattern) {
		return ""
	}
	for _, other := range theirs.Methods {
		if overlap(pattern, other) && !protocol.MatchAny(ours.Exclude, other) {
			return other
		}
	}
	return ""
}

func overlap(a, b string) bool {
	if !strings.Contains(a, "*") || !strings.Contains(b, "*") {
		return protocol.Match(a, b) || protocol.Match(b, a)
	}
	// With a star on both sides, whatever lies between the ends can be had by one long name.
	headA, headB := a[:strings.Index(a, "*")], b[:strings.Index(b, "*")]
	tailA, tailB := a[strings.LastIndex(a, "*")+1:], b[strings.LastIndex(b, "*")+1:]
	return (strings.HasPrefix(headA, headB) || strings.HasPrefix(headB, headA)) &&
		(strings.HasSuffix(tailA, tailB) || strings.HasSuffix(tailB, tailA))
}
