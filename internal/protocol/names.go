package protocol

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The protocol's own requests and notifications.
const (
	MethodInitialize    = "initialize"
	MethodPing          = "ping"
	MethodDiscover      = "server/discover"
	MethodListen        = "subscriptions/listen"
	MethodListTools     = "tools/list"
	MethodCallTool      = "tools/call"
	MethodListPrompts   = "prompts/list"
	MethodGetPrompt     = "prompts/get"
	MethodListResources = "resources/list"
	MethodListTemplates = "resources/templates/list"
	MethodReadResource  = "resources/read"
	MethodSubscribe     = "resources/subscribe"
	MethodUnsubscribe   = "resources/unsubscribe"
	MethodComplete      = "completion/complete"
	MethodSetLevel      = "logging/setLevel"
	MethodElicit        = "elicitation/create"
	MethodSample        = "sampling/createMessage"
	MethodListRoots     = "roots/list"
	MethodGetTask       = "tasks/get"
	MethodUpdateTask    = "tasks/update"
	MethodCancelTask    = "tasks/cancel"
	MethodTaskResult    = "tasks/result" // 2025-11-25 only

	NoteInitialized      = "notifications/initialized"
	NoteCancelled        = "notifications/cancelled"
	NoteProgress         = "notifications/progress"
	NoteMessage          = "notifications/message"
	NoteAcknowledged     = "notifications/subscriptions/acknowledged"
	NoteToolsChanged     = "notifications/tools/list_changed"
	NotePromptsChanged   = "notifications/prompts/list_changed"
	NoteResourcesChanged = "notifications/resources/list_changed"
	NoteResourceUpdated  = "notifications/resources/updated"
	NoteTaskStatus       = "notifications/tasks/status" // 2025-11-25 only
)

var (
	// https://modelcontextprotocol.io/specification/2026-07-28/basic/index#meta
	extensionID = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?(\.[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?)*/[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?$`)
	customName  = regexp.MustCompile(`^[\w$@][\w.-]*(/[\w.:-]+)+$`)
	toolName    = regexp.MustCompile(`^[\w.-]{1,128}$`)
)

// Reserved reports whether some revision of the protocol defines a method or notification of this name, in any letter case.
func Reserved(name string) bool {
	switch name = strings.ToLower(name); name {
	case MethodInitialize, MethodPing, MethodDiscover, MethodListen, MethodListTools, MethodCallTool, MethodListPrompts, MethodGetPrompt,
		MethodListResources, MethodListTemplates, MethodReadResource, MethodSubscribe, MethodUnsubscribe, MethodComplete, MethodListRoots,
		MethodElicit, "sampling/createmessage", "logging/setlevel",
		NoteInitialized, NoteCancelled, NoteProgress, NoteMessage, NoteAcknowledged, NoteToolsChanged, NotePromptsChanged, NoteResourcesChanged,
		NoteResourceUpdated, "notifications/roots/list_changed", "notifications/elicitation/complete":
		return true
	}
	return strings.HasPrefix(name, "rpc.") || strings.HasPrefix(strings.TrimPrefix(name, "notifications/")+"/", "tasks/")
}

// AboutTask reports whether a method is one of the tasks extension's, each of which has a taskId.
func AboutTask(method string) bool {
	return method == MethodGetTask || method == MethodUpdateTask || method == MethodCancelTask
}

// InProtocolNamespace reports whether a name starts as the protocol's own do. One that is not Reserved is an extension's.
func InProtocolNamespace(name string) bool {
	switch namespace, _, _ := strings.Cut(name, "/"); strings.ToLower(namespace) {
	case "initialize", "ping", "server", "subscriptions", "tools", "prompts", "resources", "completion",
		"logging", "elicitation", "sampling", "roots", "notifications", "tasks":
		return true
	}
	return false
}

// CheckCustomName says why a method or notification can't be declared under this name.
// Extension is the id of the extension that it belongs to, if any.
func CheckCustomName(name, extension string) error {
	namespace, _, prefixed := strings.Cut(name, "/")
	switch {
	case Reserved(name):
		return fmt.Errorf("%q belongs to the protocol itself; use a prefix of your own, such as \"acme/\"", name)
	case InProtocolNamespace(name) && namespace == strings.ToLower(namespace) && extension == "":
		return fmt.Errorf("%q starts as the protocol's own names do; name its extension with the key extension, or use a prefix of your own, such as \"acme/\"", name)
	case !prefixed:
		return fmt.Errorf("%q needs a vendor prefix, such as \"acme/%s\"", name, name)
	case !customName.MatchString(name):
		return fmt.Errorf("%q is not a valid name: write PREFIX/NAME in letters, digits, \"_\", \"-\" and \".\"", name)
	}
	return nil
}

// CheckExtensionID says why an extension can't have this id.
func CheckExtensionID(id string) error {
	switch {
	case id == TasksExtension:
		return errors.New("the proxy declares the tasks extension by itself, once a tool has task: true")
	case !strings.Contains(id, "/"):
		return fmt.Errorf("%q needs a vendor prefix, such as \"com.example/%s\"", id, id)
	case !extensionID.MatchString(id):
		return fmt.Errorf("%q is not a valid extension id: write it like \"com.example/feature-flags\"", id)
	}
	return nil
}

// PortableName is the length of the longest tool name that all common clients take. The protocol allows more.
const PortableName = 64

// CheckToolName says why a tool can't have this name.
func CheckToolName(name string) error {
	if !toolName.MatchString(name) {
		return fmt.Errorf("%q is not a valid tool name: use 1 to 128 letters, digits, \"_\", \"-\" and \".\"", name)
	}
	return nil
}

// Match reports whether a name fits a pattern in which * stands for any text, slashes included.
func Match(pattern, name string) bool {
	head, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == name
	}
	name, ok := strings.CutPrefix(name, head)
	for ok {
		if head, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(name, head)
		}
		_, name, ok = strings.Cut(name, head)
	}
	return false
}

// MatchAny reports whether a name fits one of the patterns.
func MatchAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, name) })
}

// FilterKey gives the key with which subscriptions/listen asks for a list's notification: toolsListChanged for
// notifications/tools/list_changed.
func FilterKey(listChanged string) string { return strings.Split(listChanged, "/")[1] + "ListChanged" }

// Kind is what sort of thing a client calls, which decides how it is named and what form its result has.
type Kind string

// The kinds of route.
const (
	Method       Kind = "method"
	Tool         Kind = "tool"
	Prompt       Kind = "prompt"
	Resource     Kind = "resource"
	Notification Kind = "notification"
	// Flow is no kind of route, since only steps can call one.
	Flow Kind = "flow"
	// Trigger is a route that a webhook or a timer starts, and that no client can call.
	Trigger Kind = "trigger"
)

// Kinds lists the kinds of route that clients call.
func Kinds() []Kind { return []Kind{Method, Tool, Prompt, Resource, Notification} }

// CanAsk reports whether the protocol lets routes of this kind put questions to the client.
func (k Kind) CanAsk() bool { return k.Request() != "" || k == Flow }

// Request gives the protocol's request for routes of this kind, or "" if each has its own.
func (k Kind) Request() string {
	switch k {
	case Tool:
		return MethodCallTool
	case Prompt:
		return MethodGetPrompt
	case Resource:
		return MethodReadResource
	}
	return ""
}

// Overlap reports whether some name fits both patterns.
func Overlap(a, b string) bool {
	if !strings.Contains(a, "*") || !strings.Contains(b, "*") {
		return Match(a, b) || Match(b, a)
	}
	// With a star on both sides, whatever lies between the ends can be had by one long name.
	headA, _, _ := strings.Cut(a, "*")
	headB, _, _ := strings.Cut(b, "*")
	tailA, tailB := a[strings.LastIndex(a, "*")+1:], b[strings.LastIndex(b, "*")+1:]
	return (strings.HasPrefix(headA, headB) || strings.HasPrefix(headB, headA)) &&
		(strings.HasSuffix(tailA, tailB) || strings.HasSuffix(tailB, tailA))
}

// Enclosing gives a resource's URI and those of the folders above it, each with and without its last slash.
// The update of a resource concerns the subscribers of all of them.
func Enclosing(uri string) []string {
	const maxFolders = 64
	all := []string{uri}
	for i := 0; i < len(uri) && len(all) <= 2*maxFolders; i++ {
		if uri[i] == '/' {
			all = append(all, uri[:i], uri[:i+1])
		}
	}
	return all
}
