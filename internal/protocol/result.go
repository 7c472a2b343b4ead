package protocol

import "fmt"

// CheckResult says what a client would find wrong with a result that an operator wrote out in full.
func CheckResult(method string, result Object) error {
	var key string
	var check func(Object) error
	switch method {
	case MethodCallTool:
		key, check = "content", checkContent
	case MethodGetPrompt:
		key, check = "messages", checkPromptMessage
	case MethodReadResource:
		key, check = "contents", checkResourceContents
	default:
		return nil
	}
	if result.Get(key).Kind() != '[' {
		return fmt.Errorf("the result of %s needs a list named %q", method, key)
	}
	for i, raw := range result.List(key) {
		item, err := ParseObject(raw)
		if err == nil {
			err = check(item)
		}
		if err != nil {
			return fmt.Errorf("%s[%d]: %w", key, i, err)
		}
	}
	return nil
}

func needStrings(object Object, names ...string) error {
	for _, name := range names {
		if object.Get(name).Kind() != '"' {
			return fmt.Errorf("%q must be a string", name)
		}
	}
	return nil
}

func checkContent(block Object) error {
	switch block.Text("type") {
	case "text":
		return needStrings(block, "text")
	case "image", "audio":
		return needStrings(block, "data", "mimeType")
	case "resource_link":
		return needStrings(block, "uri", "name")
	case "resource":
		return checkResourceContents(block.Object("resource"))
	}
	return fmt.Errorf("%q must be text, image, audio, resource or resource_link", "type")
}

func checkPromptMessage(message Object) error {
	if role := message.Text("role"); role != "user" && role != "assistant" {
		return fmt.Errorf("%q must be user or assistant", "role")
	}
	return checkContent(message.Object("content"))
}

func checkResourceContents(contents Object) error {
	if contents.Get("blob") != nil {
		return needStrings(contents, "uri", "blob")
	}
	return needStrings(contents, "uri", "text")
}

// Cacheable reports whether a method's result carries cache hints in the modern era.
func Cacheable(method string) bool {
	switch method {
	case MethodDiscover, MethodListTools, MethodListPrompts, MethodListResources, MethodListTemplates, MethodReadResource:
		return true
	}
	return false
}
