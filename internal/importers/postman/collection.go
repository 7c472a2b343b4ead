package postman

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"mcpproxy/config/node"
)

// item is a collection, a folder or a request. The format lets many of its parts be either text or an object.
type item struct {
	Name        text
	Description text
	Item        []*item
	Request     *request
	Response    []response
	Auth        *auth
	Variable    pairs
	Event       []event
	Behavior    struct {
		// DisableBodyPruning is nil where a folder or the collection decides.
		DisableBodyPruning *bool
	} `json:"protocolProfileBehavior"`
}

type event struct {
	Disabled bool
	Script   struct{ Exec, Src lines }
}

func (e event) hasCode() bool {
	return !e.Disabled && strings.TrimSpace(strings.Join(e.Script.Exec, "")+strings.Join(e.Script.Src, "")) != ""
}

type request struct {
	Method             string
	URL                address
	Header             pairs
	Body               body
	Auth               *auth
	Description        text
	Proxy, Certificate *struct{}
}

func (r *request) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return r.URL.UnmarshalJSON(data)
	}
	type plain request
	return json.Unmarshal(data, (*plain)(r))
}

type body struct {
	Mode                 string
	Disabled             bool
	Raw                  text
	URLEncoded, FormData pairs
	File                 struct{ Content text }
	GraphQL              struct {
		Query, OperationName text
		Variables            json.RawMessage
	}
	Options struct{ Raw struct{ Language string } }
}

type response struct {
	Code, Body text
}

// text is a scalar of any type, a description's object, or a path segment's.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"', 'n':
		return json.Unmarshal(data, (*string)(t))
	case '{':
		var parts struct{ Content, Value *string }
		if json.Unmarshal(data, &parts) == nil && cmp.Or(parts.Content, parts.Value) != nil {
			*t = text(*cmp.Or(parts.Content, parts.Value))
			return nil
		}
	}
	*t = text(data)
	return nil
}

// lines is a list of texts, or one.
type lines []string

func (l *lines) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = []byte("[" + string(data) + "]")
	}
	var all []text
	err := json.Unmarshal(data, &all)
	for _, one := range all {
		*l = append(*l, string(one))
	}
	return err
}

// pair is a header, a query parameter, a form's field, a variable or a setting of an auth.
type pair struct {
	Key, ID, Value, Description text
	Type, ContentType           text
	Disabled                    bool
	// setByScript marks a variable whose saved value is only what a script last left there.
	setByScript bool
}

// name allows for old variables, which have only an id.
func (p pair) name() string { return string(cmp.Or(p.Key, p.ID)) }

type pairs []pair

// UnmarshalJSON also takes the lines of headers, and the map in which v2.0 keeps an auth's settings.
func (p *pairs) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		var block string
		err := json.Unmarshal(data, &block)
		for line := range strings.Lines(block) {
			if name, value, ok := strings.Cut(line, ":"); ok {
				*p = append(*p, pair{Key: text(strings.TrimSpace(name)), Value: text(strings.TrimSpace(value))})
			}
		}
		return err
	case '{':
		settings, _ := node.Parse("settings.json", data)
		for _, f := range settings.Fields {
			*p = append(*p, pair{Key: text(f.Key), Value: text(f.Value.Text)})
		}
		return nil
	}
	return json.Unmarshal(data, (*[]pair)(p))
}

// find gives the last enabled pair with a name, which is the one that Postman uses.
func (p pairs) find(name string) (found pair, ok bool) {
	for _, one := range p {
		if one.name() == name && !one.Disabled {
			found, ok = one, true
		}
	}
	return found, ok
}

func (p pairs) value(name string) string {
	found, _ := p.find(name)
	return string(found.Value)
}

// auth is one kind of authentication. With no kind, that of the folder or collection applies.
type auth struct {
	kind     string
	settings pairs
}

func (a *auth) UnmarshalJSON(data []byte) error {
	var kinds map[string]json.RawMessage
	if err := json.Unmarshal(data, &kinds); err != nil || kinds["type"] == nil {
		return err
	}
	if err := json.Unmarshal(kinds["type"], &a.kind); err != nil || kinds[a.kind] == nil {
		return err
	}
	return a.settings.UnmarshalJSON(kinds[a.kind])
}

// read gives a collection, or nil and what is wrong. No problem quotes the file.
func read(path string) (*item, node.Problems) {
	data, err := new(node.Sources).Read(path)
	if err != nil {
		return nil, node.Problems{{Message: err.Error()}}
	}
	root, problems := node.Parse("collection.json", data)
	if root == nil {
		problem := problems[len(problems)-1]
		problem.Pos.File, problem.Hint = path, "export the collection from Postman as Collection v2.1"
		return nil, node.Problems{problem}
	}
	root = cmp.Or(root.Get("collection"), root) // as Postman's API gives it
	if what, hint := otherFormat(root); what != "" {
		return nil, node.Problems{{Message: path + " is " + what, Hint: hint}}
	}
	var collection item
	if err := json.Unmarshal(root.JSON(), &collection); err != nil {
		message := err.Error()
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			kind, _, _ := strings.Cut(wrong.Value, " ")
			message = strings.ToLower(wrong.Field) + " can't be a JSON " + kind
		}
		return nil, node.Problems{{Message: path + " is not a valid collection: " + message, Hint: "export it again from Postman"}}
	}
	return &collection, nil
}

// otherFormat says what a file is if it is no collection of v2.0 or v2.1.
func otherFormat(root *node.Node) (what, hint string) {
	switch {
	case root.Get("item") != nil && root.Get("info") != nil:
		return "", ""
	case root.Get("requests") != nil:
		return "a Postman v1 collection", "import it into Postman, and export it as Collection v2.1"
	case root.Get("values") != nil, root.Get("environment").Get("values") != nil:
		return "a Postman environment, which has no requests", "export the collection that uses it"
	case root.Get("collections") != nil:
		return "a dump of several Postman collections", "export one of them as Collection v2.1"
	case root.Get("openapi") != nil, root.Get("swagger") != nil:
		return "an OpenAPI document", "use mcpproxy import openapi"
	}
	return "not a Postman collection", `a v2.1 collection has the keys "info" and "item"`
}
