package protocol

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
