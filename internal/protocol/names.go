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

	NoteInitialized      = "notifications/initialized"
	NoteCancelled        = "notifications/cancelled"
	NoteProgress         = "notifications/progress"
	NoteMessage          = "notifications/message"
	NoteAcknowledged     = "notifications/subscriptions/acknowledged"
	NoteToolsChanged     = "notifications/tools/list_changed"
	NotePromptsChanged   = "notifications/prompts/list_changed"
	NoteResourcesChanged = "notifications/resources/list_changed"
	NoteResourceUpdated  = "notifications/resources/updated"
)

var (
	// https://modelcontextprotocol.io/specification/2026-07-28/basic/index#meta
	extensionID = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?(\.[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?)*/[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?$`)
	customName  = regexp.MustCompile(`^[\w$@][\w.-]*(/[\w.:-]+)+$`)
	toolName    = regexp.MustCompile(`^[\w.-]{1,128}$`)
)

// Reserved reports whether a method or notification name lies in one of the specification's namespaces.
func Reserved(name string) bool {
	namespace, _, _ := strings.Cut(name, "/")
	switch namespace {
	case "initialize", "ping", "server", "subscriptions", "tools", "prompts", "resources", "completion",
		"logging", "elicitation", "sampling", "roots", "notifications", "tasks":
		return true
	}
	return strings.HasPrefix(name, "rpc.")
}

// Official reports whether an extension id has a prefix that the MCP project keeps for itself.
func Official(id string) bool {
	prefix, _, _ := strings.Cut(id, "/")
	labels := strings.Split(prefix, ".")
	return len(labels) > 1 && (labels[1] == "modelcontextprotocol" || labels[1] == "mcp")
}

// CheckCustomName says why a method or notification can't be declared under this name.
// Extension is the id of the extension that it belongs to, if any.
func CheckCustomName(name, extension string) error {
	namespace, rest, prefixed := strings.Cut(name, "/")
	if _, own, _ := strings.Cut(extension, "/"); Official(extension) && extension != TasksExtension &&
		namespace == "notifications" && strings.HasPrefix(rest, own+"/") && !Reserved(rest) {
		return nil
	}
	switch {
	case Reserved(name):
		return fmt.Errorf("%q belongs to the protocol itself; use a prefix of your own, such as \"acme/\"", name)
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
		return errors.New("the tasks extension is not supported")
	case !strings.Contains(id, "/"):
		return fmt.Errorf("%q needs a vendor prefix, such as \"com.example/%s\"", id, id)
	case !extensionID.MatchString(id):
		return fmt.Errorf("%q is not a valid extension id: write it like \"com.example/feature-flags\"", id)
	}
	return nil
}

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
)

// Kinds lists the kinds of route.
func Kinds() []Kind { return []Kind{Method, Tool, Prompt, Resource, Notification} }

// CanAsk reports whether the protocol lets routes of this kind put questions to the client.
func (k Kind) CanAsk() bool { return k.Request() != "" }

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
