package protocol

import (
	"encoding/base64"
	"errors"
	"strings"
	"unicode/utf8"
)

// The protocol's HTTP headers, spelt as net/http stores them.
const (
	HeaderVersion     = "Mcp-Protocol-Version"
	HeaderSession     = "Mcp-Session-Id"
	HeaderMethod      = "Mcp-Method"
	HeaderName        = "Mcp-Name"
	HeaderParamPrefix = "Mcp-Param-"
)

const base64Prefix, base64Suffix = "=?base64?", "?="

// NameField gives the param that Mcp-Name mirrors for a method, or "" if it has none.
func NameField(method string) string {
	switch method {
	case MethodCallTool, MethodGetPrompt:
		return "name"
	case MethodReadResource:
		return "uri"
	}
	return ""
}

// EncodeHeader writes text as the value of Mcp-Name or Mcp-Param-*.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http#value-encoding
func EncodeHeader(text string) string {
	if _, wrapped := cutBase64(text); !wrapped && plainASCII(text) && text == strings.Trim(text, " \t") {
		return text
	}
	return base64Prefix + base64.StdEncoding.EncodeToString([]byte(text)) + base64Suffix
}

// DecodeHeader undoes EncodeHeader.
func DecodeHeader(value string) (string, error) {
	encoded, wrapped := cutBase64(value)
	if !wrapped {
		if !plainASCII(value) {
			return "", errors.New("it has characters that must be sent as base64")
		}
		return value, nil
	}
	text, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if err != nil || !utf8.Valid(text) {
		return "", errors.New("it is not valid base64 of UTF-8 text")
	}
	return string(text), nil
}

func cutBase64(value string) (string, bool) {
	if rest, ok := strings.CutPrefix(value, base64Prefix); ok {
		return strings.CutSuffix(rest, base64Suffix)
	}
	return "", false
}

func plainASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r < ' ' && r != '\t' })
}

// CheckHeader gives the error for a request whose header does not mirror the value in its body.
func CheckHeader(header map[string][]string, name, want string) *Error {
	got, problem := mirroredValue(header, name)
	if problem == nil && got != want {
		return Errorf(CodeHeaderMismatch, "Header mismatch: %s is %.100q, but the body has %.100q", name, got, want)
	}
	return problem
}

func mirroredValue(header map[string][]string, name string) (string, *Error) {
	values := header[name]
	if len(values) != 1 {
		return "", Errorf(CodeHeaderMismatch, "Header mismatch: the request needs exactly one %s header", name)
	}
	if name == HeaderVersion || name == HeaderMethod {
		return values[0], nil
	}
	text, err := DecodeHeader(values[0])
	if err != nil {
		return "", Errorf(CodeHeaderMismatch, "Header mismatch: %s is malformed: %v", name, err)
	}
	return text, nil
}
