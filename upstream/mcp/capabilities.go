package mcp

import (
	"slices"
	"sync"

	"mcpproxy/internal/protocol"
)

const (
	// maxCapabilityBytes bounds what a legacy session keeps of a client's capabilities.
	maxCapabilityBytes = 2 << 10
	// maxCachedClients bounds a capabilityCache.
	maxCachedClients = 256
)

// capabilityForms has a client's capabilities as canonical JSON, in the forms that tell sessions and lists apart.
type capabilityForms struct {
	// session is what a legacy HTTP session is told, and process what a legacy process is: the same without roots.
	session, process string
	// questions has only the kinds of question that the client takes, so it has a few dozen possible values.
	questions string
}

// capabilityCache saves a call the parsing of its client's capabilities. The zero value is ready for use.
type capabilityCache struct {
	mu     sync.RWMutex
	byText map[string]capabilityForms
}

func (c *capabilityCache) of(client protocol.Client) capabilityForms {
	c.mu.RLock()
	forms, known := c.byText[string(client.Capabilities)]
	c.mu.RUnlock()
	if known {
		return forms
	}
	declared, _ := protocol.ParseObject(client.Capabilities)
	forms = capabilityForms{sessionCapabilities(client.Capabilities), sessionCapabilities(declared.Without("roots").Raw()), questionsIn(declared)}
	if len(client.Capabilities) <= 2*maxCapabilityBytes {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.byText == nil || len(c.byText) >= maxCachedClients {
			c.byText = map[string]capabilityForms{}
		}
		c.byText[string(client.Capabilities)] = forms
	}
	return forms
}

// processCapabilities gives what the legacy process that serves a client is told. Where the proxy has only one client,
// that client's process also serves the console, and whatever takes no question.
func (c *Client) processCapabilities(client protocol.Client) string {
	forms := c.capabilities.of(client)
	if only := c.onlyClient.Load(); only != nil {
		if its := c.capabilities.of(*only); forms.questions == its.questions || forms.questions == "{}" || client.Operator {
			return its.process
		}
	}
	return forms.process
}

// sessionCapabilities spells a client's capabilities in one way. Of too many, it keeps the questions that the client takes.
func sessionCapabilities(declared protocol.Raw) string {
	all := relayedCapabilities(declared)
	if len(all) == 0 {
		return "{}"
	}
	capabilities := all.Raw()
	if len(capabilities) > maxCapabilityBytes {
		capabilities = all.Filter(func(name string) bool {
			return slices.Contains(protocol.QuestionCapabilities(), name) && len(all.Get(name)) < maxCapabilityBytes/4
		}).Raw()
	}
	_ = capabilities.Canonicalize() // a failure leaves it as it was
	return string(capabilities)
}

// questionsIn keeps the capabilities for questions, and of each only the parts that the protocol defines.
func questionsIn(declared protocol.Object) string {
	kept := protocol.Object{}
	keep := func(name string, parts ...string) {
		if declared.Get(name) == nil {
			return
		}
		value := protocol.Object{}
		for _, part := range parts {
			if declared.Object(name).Get(part) != nil {
				value = value.With(part, protocol.Raw("{}"))
			}
		}
		kept = kept.With(name, value.Raw())
	}
	keep("elicitation", "form", "url")
	keep("roots")
	keep("sampling", "context", "tools")
	return string(kept.Raw())
}
