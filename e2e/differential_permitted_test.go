package e2e

import (
	"reflect"
	"slices"
	"strings"
)

// permittedDifference is a row of "What a client can tell" in docs/upstreams.md.
type permittedDifference struct {
	name string
	fits func(difference) bool
}

func permittedDifferences() []permittedDifference {
	return []permittedDifference{
		{"Eras", difference.isOfEras},
		{"Name", difference.isOfName},
		{"Capabilities", difference.isOfCapabilities},
		{"Unknown names", difference.isOfUnknownNames},
		{"HTTP refusals", difference.isOfHTTPRefusal},
		{"Pages", func(d difference) bool { return d.path == "pages" }},
		{"Caching", difference.isOfCaching},
		{"Undeclared questions", difference.isOfUndeclaredQuestions},
		{"Tasks of 2025-11-25", difference.isOfLegacyTasks},
		{"Roots", difference.isOfRoots},
		{"Messages outside calls", difference.isOfMessagesOutsideCalls},
		{"Environment", difference.isOfEnvironment},
	}
}

// permittedAs gives the name of the difference, or "" if it is a fault.
func (d difference) permittedAs() string {
	for _, permitted := range permittedDifferences() {
		if permitted.fits(d) {
			return permitted.name
		}
	}
	return ""
}

func (d difference) isAt(paths ...string) bool { return slices.Contains(paths, d.path) }

// isFor reports whether the request's label starts with one of these.
func (d difference) isFor(starts ...string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(d.label, start) })
}

// errorCode gives the code of the error in what came of a request, or "null".
func errorCode(outcome any) string { return string(toJSON(lookUp(outcome, "error", "code"))) }

func (d difference) isOfEras() bool {
	if d.path == "error code" { // the codes that only one era has
		change := errorCode(d.directly) + " to " + errorCode(d.throughProxy)
		if change == "-32042 to 502" && d.era == modern ||
			change == "-32602 to -32002" && d.era == legacy && d.subject.only != legacy && d.isFor("resources/read") {
			return true
		}
	}
	return d.isBeyondRevision() || d.era != d.directEra() && d.isInOneEra()
}

// isBeyondRevision is true for what a server sends a client against the rules of the client's revision.
func (d difference) isBeyondRevision() bool {
	if d.era == modern {
		return d.proxied == nil && d.isAt("questions 0 params elicitationId") || d.direct == nil && d.isAt("result resultType")
	}
	if d.path == "result structuredContent" {
		return reflect.DeepEqual(d.proxied, map[string]any{"result": d.direct})
	}
	return d.proxied == nil && d.isAt("result ttlMs", "result cacheScope", "entries primes outputSchema")
}

// isInOneEra is true for the requests and fields that the other era lacks.
func (d difference) isInOneEra() bool {
	inModern, inLegacy := d.proxied, d.direct
	if d.era == legacy {
		inModern, inLegacy = inLegacy, inModern
	}
	if meta, _ := inModern.(map[string]any); d.path == "result _meta" {
		return inLegacy == nil && len(meta) == 1 && meta[serverInfoKey] != nil
	}
	return d.isFor("ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe") ||
		d.label == outsideCalls && strings.Contains(d.path, "subscriptions/acknowledged") ||
		inModern == nil && d.isAt("result protocolVersion") ||
		inLegacy == nil && d.isAt("result resultType", "result ttlMs", "result cacheScope", "result supportedVersions", "result _meta "+serverInfoKey)
}

func (d difference) isOfName() bool {
	return d.isAt("result serverInfo name", "result serverInfo version") || strings.HasPrefix(d.path, "result _meta "+serverInfoKey+" ")
}

// isOfCapabilities is true where the proxy declares or serves more than the server.
func (d difference) isOfCapabilities() bool {
	if d.label == greeting {
		return d.direct == nil && strings.HasPrefix(d.path, "result capabilities ") || d.path == "result supportedVersions"
	}
	return d.isFor("prompts/list", "logging/setLevel") && errorCode(d.directly) == "-32601" && errorCode(d.throughProxy) == "null"
}

// isOfUnknownNames is true where the proxy refuses a request by itself.
func (d difference) isOfUnknownNames() bool {
	code := errorCode(d.throughProxy)
	if d.isFor("ping", "logging/setLevel") && d.era == modern {
		return code == "-32601" && d.path == "error message"
	}
	namesNothing := d.isFor(`tools/call {"arguments"`) || strings.Contains(d.label, `"unknown"`)
	return namesNothing && code == "-32602"
}

func (d difference) isOfHTTPRefusal() bool {
	status := lookUp(d.directly, "status")
	return status != nil && errorCode(d.throughProxy) == "502" && status == lookUp(d.throughProxy, "error", "data", "status")
}

func (d difference) isOfCaching() bool {
	return d.path == "result cacheScope" && d.proxied == "private" || d.path == "result ttlMs" && d.label == greeting
}

func (d difference) isOfUndeclaredQuestions() bool {
	refusal := "-32021"
	if d.subject.only == legacy {
		refusal = "-32601" // the server fails its call with the answer that the proxy gave it
	}
	return !d.capable && strings.Contains(d.label, "ask") && errorCode(d.throughProxy) == refusal
}

// lacksTool reports whether the difference comes of a tool that the server offers only directly.
func (d difference) lacksTool(names ...string) bool {
	return d.proxied == nil && slices.ContainsFunc(names, func(name string) bool {
		return d.path == "entries "+name || d.path == "" && d.isFor(`tools/call {"name":"`+name+`"`)
	})
}

func (d difference) isOfLegacyTasks() bool {
	if d.isFor(`tools/call {"name":"simulate-research-query"`) {
		// A client with no tasks is refused directly. Any other gets the same questions and result.
		return !d.capable || d.path == "notifications" || d.proxied == nil && strings.Contains(d.path+string(toJSON(d.direct)), "related-task")
	}
	return d.lacksTool("trigger-sampling-request-async", "trigger-elicitation-request-async") ||
		d.proxied == nil && (d.path == "result capabilities tasks" || strings.HasSuffix(d.path, " execution") || d.isNotice("notifications/tasks/status"))
}

func (d difference) isNotice(part string) bool {
	return d.label == outsideCalls && strings.Contains(d.path, part)
}

func (d difference) isOfRoots() bool {
	return d.lacksTool("get-roots-list") || d.proxied == nil && (d.isNotice("roots/list") || d.isNotice("Roots updated"))
}

func (d difference) isOfMessagesOutsideCalls() bool {
	// server-everything logs each subscription, and announces the tools that it adds during the handshake.
	return d.subject.name == "everything" && d.proxied == nil && (d.isNotice("Received Subscribe") || d.isNotice("tools/list_changed"))
}

func (d difference) isOfEnvironment() bool {
	text, _ := d.proxied.(string)
	return d.isFor(`tools/call {"name":"get-env"`) && strings.Contains(text, `"GZIP_ALLOWED_DOMAINS": "127.0.0.1"`)
}
