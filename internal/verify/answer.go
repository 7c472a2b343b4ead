package verify

import (
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/result"
)

// answer is the outcome of a call, taken apart into what is compared.
type answer struct {
	// failure is nil for a success, and the rest is empty for a failure.
	failure *failure
	// structured is a method's result or a tool's structuredContent, or nil.
	structured protocol.Raw
	// texts has each text that is a JSON object or list, and blocks the type of each piece of content.
	texts  []protocol.Raw
	blocks []string
}

func recordedAnswer(kind protocol.Kind, entry *config.Recorded) answer {
	if e := entry.Error; e != nil {
		return answer{failure: &failure{Error: &protocol.Error{Code: e.Code, Message: e.Message.Text, Data: e.Data.JSON()}}}
	}
	fields, _ := protocol.ParseObject(entry.Result.JSON()) // the load has checked it
	return answerOf(kind, fields, nil)
}

// answerOf takes a protocol result apart. Cause is why the proxy made it an isError result, or nil.
func answerOf(kind protocol.Kind, fields protocol.Object, cause *protocol.Error) (a answer) {
	switch kind {
	case protocol.Tool:
		if fields.True("isError") {
			a.failure = &failure{Error: &protocol.Error{Message: result.Text(fields)}, inResult: true}
			if cause != nil {
				a.failure.Code, a.failure.Data = cause.Code, cause.Data
			}
			return a
		}
		if structured := fields.Get("structuredContent"); structured.Kind() != 'n' {
			a.structured = structured
		}
		for _, raw := range fields.List("content") {
			block, _ := protocol.ParseObject(raw) // anything else has no type and no text
			a.addBlock(block)
		}
	case protocol.Prompt:
		for _, raw := range fields.List("messages") {
			message, _ := protocol.ParseObject(raw)
			a.addBlock(message.Object("content"))
		}
	case protocol.Resource:
		for _, raw := range fields.List("contents") {
			contents, _ := protocol.ParseObject(raw)
			if contents.Get("blob") != nil {
				a.addBlock(contents.WithText("type", "blob"))
			} else {
				a.addBlock(contents.WithText("type", "text"))
			}
		}
	default:
		a.structured = fields.Without("_meta").Raw()
	}
	return a
}

func (a *answer) addBlock(block protocol.Object) {
	a.blocks = append(a.blocks, block.Text("type"))
	if embedded := block.Object("resource"); embedded != nil {
		block = embedded
	}
	if text := protocol.Raw(strings.TrimSpace(block.Text("text"))); (text.Kind() == '{' || text.Kind() == '[') && text.IsValid() {
		a.texts = append(a.texts, text)
	}
}
