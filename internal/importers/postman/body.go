package postman

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/importers"
	"mcpproxy/internal/protocol"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
	// unquoted starts a JSON string that stands for a variable outside quotes.
	unquoted = "\uE000"
)

// content is a request's body as a step has it. The zero value is none.
type content struct {
	key   string
	value protocol.Raw
	// mediaType is the Content-Type that Postman sends if no header gives one.
	mediaType string
}

// impliedType gives the Content-Type that a step sends for it by itself.
func (c content) impliedType() string {
	return map[string]string{"json": jsonType, "form": formType}[c.key]
}

// body converts a request's body. Declared is the value of its Content-Type header, if it has one.
func (t *tool) body(b body, declared string) content {
	switch b.Mode {
	case "":
	case "raw":
		languages := map[string]string{"json": jsonType, "xml": "application/xml", "html": "text/html", "javascript": "application/javascript"}
		return t.raw(string(b.Raw), cmp.Or(declared, languages[b.Options.Raw.Language], "text/plain"))
	case "urlencoded":
		return content{"form", importers.NonEmpty(t.fields(b.URLEncoded, inBody)), formType}
	case "formdata":
		return content{"multipart", importers.NonEmpty(t.fields(b.FormData, inBody)), ""}
	case "file":
		if b.File.Content != "" {
			return t.raw(string(b.File.Content), cmp.Or(declared, "text/plain"))
		}
		file := t.add(&param{name: "body", kind: "string", description: "A file, in base64."})
		return content{"body", protocol.Object{}.WithText("base64", importers.Expression(file)).Raw(), ""}
	case "graphql":
		return t.graphQL(b)
	default:
		t.note("bodies of an unknown mode are left out", t.name)
	}
	return content{}
}

func (t *tool) raw(saved, mediaType string) content {
	if saved == "" {
		return content{}
	}
	syntax := strings.ToLower(mediaType)
	if value := t.parseJSON(saved); value != nil && (strings.Contains(syntax, "json") || syntax == "text/plain" && value.Kind == node.Object) {
		return content{"json", t.jsonValue(nil, value, true), mediaType}
	}
	if strings.HasPrefix(syntax, formType) && strings.Contains(saved, "=") && !strings.HasPrefix(saved, "{") {
		return content{"form", importers.NonEmpty(t.fields(t.decoded(parseQuery(saved)), place{isBody: true, isQuery: true})), mediaType}
	}
	saved = t.credentials.hideInText(t.variables.expand(saved, t.variables.isCompound))
	hasSyntax := slices.ContainsFunc([]string{"json", "xml", "form"}, func(name string) bool { return strings.Contains(syntax, name) })
	switch {
	case !reference.MatchString(saved):
	case strings.Contains(syntax, "xml") && isXMLTemplate(saved):
		return content{"xml", protocol.Quote(t.template(saved, inBody)), mediaType}
	case !hasSyntax || onlyReference(saved) != "":
		return content{"body", protocol.Quote(t.template(saved, inBody)), mediaType}
	default:
		// Nothing could escape the values, so the caller writes all of it.
		t.note("bodies that have variables and do not parse are one param, body", t.name)
	}
	return content{"body", protocol.Quote(importers.Expression(t.add(textParam("body", t.credentials.redact(saved), "")))), mediaType}
}

// isXMLTemplate reports whether a document is well formed, with its variables only in text and in attributes' values.
func isXMLTemplate(document string) bool {
	// No name may have this character, so a variable in a name is a syntax error.
	const mark = "\uE000"
	decoder := xml.NewDecoder(strings.NewReader(reference.ReplaceAllString(document, mark)))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	for depth, roots := 0, 0; !strings.Contains(document, "${"); {
		token, err := decoder.Token()
		other := ""
		switch token := token.(type) {
		case nil:
			return errors.Is(err, io.EOF) && roots == 1
		case xml.StartElement:
			depth++
			if depth == 1 {
				roots++
			}
		case xml.EndElement:
			depth--
		case xml.CharData:
			if depth == 0 && strings.TrimSpace(string(token)) != "" {
				return false
			}
		case xml.Comment:
			other = string(token)
		case xml.ProcInst:
			other = string(token.Inst)
		case xml.Directive:
			other = string(token)
		}
		if strings.Contains(other, mark) {
			return false
		}
	}
	return false
}

// jsonParts finds the strings, comments and unquoted variables of Postman's JSON.
var jsonParts = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/|` + reference.String())

// parseJSON gives nil for text that is not JSON even without its comments, which Postman does not send.
func (t *tool) parseJSON(saved string) *node.Node {
	saved = jsonParts.ReplaceAllStringFunc(t.variables.expand(saved, t.variables.isCompound), func(part string) string {
		switch part[0] {
		case '/':
			return ""
		case '{':
			return string(protocol.Quote(unquoted + part))
		}
		return part
	})
	value, problems := node.Parse("body.json", []byte(saved))
	if problems.HasErrors() {
		return nil
	}
	return value
}

// jsonValue converts the value at a path of keys. Each field of the body is a param, and so is each part of a field
// that holds a variable or a credential. With isLone, the body has no other field, so the value is required.
func (t *tool) jsonValue(path []string, value *node.Node, isLone bool) protocol.Raw {
	name, key := cmp.Or(strings.Join(path, "_"), "body"), ""
	if len(path) > 0 {
		key = path[len(path)-1]
	}
	if value.Kind == node.Number && t.hasCredential(key, value) {
		return protocol.Quote(importers.Expression(t.add(&param{name: name, kind: "number", optional: !isLone})))
	}
	if value.Kind == node.String {
		saved, isJSON := strings.CutPrefix(value.Text, unquoted)
		if saved = t.credentials.hideInBody(key, saved); reference.MatchString(saved) {
			return protocol.Quote(t.template(saved, place{isBody: true, isJSON: isJSON}))
		}
		value = &node.Node{Kind: node.String, Text: saved}
	}
	hasCredential := t.hasCredential(key, value)
	inParts := hasCredential || reference.Match(value.JSON())
	p := jsonParam(name, protocol.Raw(strings.ReplaceAll(string(value.JSON()), unquoted, "")))
	switch {
	case slices.ContainsFunc(value.Fields, func(f node.Field) bool { return strings.Contains(t.credentials.hideInText(f.Key), "{{") }):
		t.note("JSON objects with a variable for a key are one param", t.name)
		if hasCredential {
			p.example = nil
		}
	case value.Kind == node.Object && (path == nil || inParts):
		fields := protocol.Object{}
		for _, f := range value.Fields {
			fields = append(fields, protocol.Member{Name: f.Key, Value: t.jsonValue(append(slices.Clip(path), f.Key), f.Value, isLone && len(value.Fields) == 1)})
		}
		return fields.Raw()
	case value.Kind == node.List && inParts:
		var items []protocol.Raw
		for _, item := range value.Items {
			items = append(items, t.jsonValue(append([]string{}, path...), item, isLone))
		}
		return protocol.List(items)
	}
	p.optional = len(path) > 0 && !isLone
	return protocol.Quote(importers.Expression(t.add(p)))
}

// hasCredential reports whether a credential is written in a value, which then can't be an example.
func (t *tool) hasCredential(key string, value *node.Node) bool {
	if value.Kind == node.String || value.Kind == node.Number {
		saved := strings.TrimPrefix(value.Text, unquoted)
		return t.credentials.hide(key, saved, inData) != saved
	}
	return slices.ContainsFunc(value.Items, func(item *node.Node) bool { return t.hasCredential(key, item) }) ||
		slices.ContainsFunc(value.Fields, func(f node.Field) bool {
			return t.hasCredential(f.Key, f.Value) || t.credentials.hideInText(f.Key) != f.Key
		})
}

var (
	// plainWord is all that a caller may put in the text of a GraphQL query, where nothing can be escaped.
	plainWord = regexp.MustCompile(`^[\w.-]+$`)
	mutation  = regexp.MustCompile(`\bmutation\b`)
)

// graphQL keeps the query fixed, and makes params of its variables.
func (t *tool) graphQL(b body) content {
	// A longer value may be a piece of the query, but in a mutation it may be what to act on.
	query := t.variables.expand(string(b.GraphQL.Query), t.variables.isCompound)
	if !mutation.MatchString(t.variables.expand(query, always)) {
		query = t.variables.expand(query, func(name string) bool {
			return t.variables.isConstant(name) && !plainWord.MatchString(string(t.variables[name].Value))
		})
	}
	query = t.template(t.credentials.hideInText(query), place{isBody: true, pattern: plainWord})
	fields := protocol.Object{}.WithText("query", query)
	if b.GraphQL.OperationName != "" {
		fields = fields.WithText("operationName", t.setting("", string(b.GraphQL.OperationName)))
	}
	saved, isText := protocol.Unquote(protocol.Raw(b.GraphQL.Variables))
	if !isText {
		saved = string(b.GraphQL.Variables)
	}
	if value := t.parseJSON(saved); value != nil && value.Kind == node.Null {
		fields = fields.With("variables", value.JSON())
	} else if value != nil {
		fields = fields.With("variables", t.jsonValue(nil, value, false))
	} else if strings.TrimSpace(saved) != "" {
		t.note("GraphQL variables that do not parse are one param, variables", t.name)
		fields = fields.WithText("variables", importers.Expression(t.add(&param{name: "variables", kind: "object", optional: true})))
	}
	return content{"json", fields.Raw(), jsonType}
}
