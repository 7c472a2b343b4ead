// Package openapi turns the operations of a Swagger 2.0 or OpenAPI 3 document into ordinary routes.
package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/importers"
)

// document is a description and the files that it refers to.
type document struct {
	root *node.Node
	// read gives the bytes of a file.
	read    func(path string) ([]byte, error)
	swagger bool
	// upstream is the name that steps call, and address its url.
	upstream string
	address  *url.URL
	// supplied has what the operator gives each request, and so no caller may.
	supplied map[parameterKey]bool
	// forwardsCookies means that any cookie may come with the caller's request, so none is a param.
	forwardsCookies bool
	// onlyCalledBySteps means that no operation is exposed or imported, so a step may give what the upstream does not.
	onlyCalledBySteps bool

	operations []*operation

	mu    sync.Mutex // guards the rest, which fills as operations are converted
	files map[string]*node.Node
	// indexes finds keys in maps that are too long to search.
	indexes             map[*node.Node]map[string]*node.Node
	flattened           map[*node.Node]*node.Node
	patterns            map[string]error
	requests, responses *converter
	inheritance         inheritance
	// missingKeys has the API keys that have been warned of.
	missingKeys map[parameterKey]bool
	// problems are those found since they were last taken.
	problems node.Problems
}

// operation is one method of a path item.
type operation struct {
	*config.Operation
	node, item *node.Node
}

// Attach fills the API of each upstream that names a document, and adds the document's base path to a url with none.
func Attach(cfg *config.Config) (problems node.Problems) {
	for _, e := range cfg.Upstreams {
		u := e.Value
		if u == nil || u.OpenAPI.Data == nil {
			continue
		}
		d, found := open(u.OpenAPI.Path, cfg.Of(u.Pack).Constants.Read)
		problems = append(problems, found...)
		if d == nil {
			continue
		}
		d.upstream, u.API = e.Key, &config.API{}
		d.onlyCalledBySteps = u.Expose == nil
		for _, op := range d.operations {
			u.API.Operations = append(u.API.Operations, op.Operation)
		}
		if address, err := url.Parse(u.URL); err == nil && strings.Trim(address.Path, "/") == "" {
			address.Path = d.server().Path
			u.URL = address.String()
		}
		d.setAddress(u.URL)
		for _, h := range u.Headers {
			d.supplyHeader(h.Key, text(h.Value))
		}
		for _, name := range u.ForwardHeaders {
			d.supplyHeader(name, "")
			d.forwardsCookies = d.forwardsCookies || strings.EqualFold(name, "cookie")
		}
	}
	return problems
}

// open gives nil if a problem is an error.
func open(path string, read func(string) ([]byte, error)) (*document, node.Problems) {
	d := &document{
		read: read, files: map[string]*node.Node{}, indexes: map[*node.Node]map[string]*node.Node{},
		flattened: map[*node.Node]*node.Node{}, patterns: map[string]error{}, supplied: map[parameterKey]bool{},
		missingKeys: map[parameterKey]bool{},
	}
	d.requests, d.responses = newConverter(d, false), newConverter(d, true)
	root, err := d.file(filepath.Clean(path))
	if problem, ok := errors.AsType[node.Problem](err); ok {
		return nil, node.Problems{problem}
	} else if err != nil {
		return nil, node.Problems{{Message: err.Error()}}
	}
	if collection := cmp.Or(root.Get("collection"), root); collection.Get("info") != nil && collection.Get("item") != nil {
		// It has no position, since the line that would be shown may hold a credential.
		return nil, node.Problems{{Message: path + " is a Postman collection", Hint: "use mcpproxy import postman"}}
	}
	d.root, d.swagger = root, root.Get("swagger") != nil
	if version := text(cmp.Or(root.Get("swagger"), root.Get("openapi"))); !strings.HasPrefix(version, "2") && !strings.HasPrefix(version, "3") {
		return nil, node.Problems{{Pos: root.Pos, Message: "this is not a Swagger 2.0 or OpenAPI 3 document", Hint: `it needs a top-level key such as openapi: 3.1.0 or swagger: "2.0"`}}
	}
	d.listOperations()
	return d, d.takeProblems()
}

func (d *document) takeProblems() (problems node.Problems) {
	problems, d.problems = d.problems, nil
	return problems
}

// file parses a file once. What the parser could read past, such as a key that is given twice, is only a warning.
func (d *document) file(path string) (*node.Node, error) {
	if root := d.files[path]; root != nil {
		return root, nil
	}
	data, err := d.read(path)
	if err != nil {
		return nil, err
	}
	root, problems := node.Parse(path, data)
	if root == nil {
		return nil, problems[len(problems)-1]
	}
	for _, p := range problems {
		d.problems.Warnf(p.Pos, "", "%s", p.Message)
	}
	d.files[path] = root
	return root, nil
}

// lookupRef gives what one $ref names.
func (d *document) lookupRef(ref *node.Node) (*node.Node, error) {
	file, pointer, _ := strings.Cut(ref.Text, "#")
	path := ref.Pos.File
	if strings.Contains(file, "://") || strings.HasPrefix(file, "//") {
		return nil, fmt.Errorf("$ref %q is a URL, and nothing is fetched: save the file beside the document and refer to that", ref.Text)
	} else if file != "" {
		path = new(config.Constants).Resolve(ref.Pos, unescape(file))
	}
	n, err := d.file(path)
	if err != nil {
		return nil, fmt.Errorf("$ref %q: %w", ref.Text, err)
	}
	for _, key := range strings.Split(pointer, "/")[1:] {
		n = d.child(n, strings.ReplaceAll(strings.ReplaceAll(unescape(key), "~1", "/"), "~0", "~"))
	}
	if n == nil || pointer != "" && pointer[0] != '/' {
		return nil, fmt.Errorf("$ref %q leads nowhere", ref.Text)
	}
	return n, nil
}

func unescape(s string) string {
	plain, _ := url.PathUnescape(s)
	return cmp.Or(plain, s)
}

func (d *document) child(n *node.Node, key string) *node.Node {
	if is(n, node.List) {
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(n.Items) {
			return n.Items[i]
		}
	}
	if len(fields(n)) < 32 {
		return n.Get(key)
	}
	if d.indexes[n] == nil {
		d.indexes[n] = make(map[string]*node.Node, len(n.Fields))
		for _, f := range n.Fields {
			d.indexes[n][f.Key] = f.Value
		}
	}
	return d.indexes[n][key]
}

// maxRefHops is how many $refs may lead straight to another.
const maxRefHops = 32

// resolve follows $refs until it reaches something else. After an error it gives nil, and the operation is left out.
func (d *document) resolve(n *node.Node) *node.Node {
	for hops := 0; is(n.Get("$ref"), node.String); hops++ {
		ref := n.Get("$ref")
		target, err := d.lookupRef(ref)
		if err == nil && hops > maxRefHops {
			err = fmt.Errorf("$ref %q leads back to itself", ref.Text)
		}
		n = target
		if err != nil {
			d.problems.Addf(ref.Pos, "%v", err)
			return nil
		}
	}
	return n
}

var methods = []string{"get", "put", "post", "delete", "options", "head", "patch", "trace", "query"}

// methodsOf gives a path item's operations, each under its method in capitals.
func (d *document) methodsOf(item *node.Node) (found []node.Field) {
	for _, f := range item.Fields {
		if slices.Contains(methods, strings.ToLower(f.Key)) {
			found = append(found, field(strings.ToUpper(f.Key), f.Value))
		}
	}
	for _, f := range fields(item.Get("additionalOperations")) {
		method := strings.ToUpper(f.Key)
		if method != f.Key {
			d.problems.Warnf(f.Pos, "", "the method %q is sent as %s", f.Key, method)
		}
		found = append(found, field(method, f.Value))
	}
	return found
}

func (d *document) listOperations() {
	for _, path := range fields(d.resolve(d.root.Get("paths"))) {
		if strings.HasPrefix(path.Key, "x-") {
			continue
		}
		item := overlay(d.resolve(path.Value), path.Value)
		for _, f := range d.methodsOf(item) {
			n := d.resolve(f.Value)
			if !is(n, node.Object) {
				d.problems.Warnf(f.Value.Pos, "", "%s %s is not an operation, and is left out", f.Key, path.Key)
				continue
			}
			op := &operation{node: n, item: item}
			op.Operation = &config.Operation{
				ID: text(n.Get("operationId")), Method: f.Key, Path: path.Key, Tags: texts(n.Get("tags")), Pos: f.Value.Pos,
				Route: func(peers int, without ...string) (*node.Node, node.Problems) {
					return d.route(op, peers, without, nil)
				},
				Response: sync.OnceValue(func() *config.Response { return d.response(op) }),
				Failure:  func(status int) *config.Response { return d.failure(op, status) },
				Outline:  func() *config.Outline { return d.outline(op) },
			}
			d.operations = append(d.operations, op)
		}
	}
	for i := range d.problems {
		d.problems[i].Warning = true
	}
	// An id that is a valid name is claimed first, so that no name made up for another operation takes it.
	taken := importers.Names{}
	for _, op := range d.operations {
		if op.ID != "" && op.ID == importers.CleanName(op.ID) && len(op.ID) <= importers.MaxName && !taken[op.ID] {
			op.Name, taken[op.ID] = op.ID, true
		}
	}
	for _, op := range d.operations {
		if op.Name == "" {
			identity := strings.ToLower(op.Method) + " " + op.Path
			op.Name = taken.Claim(identity, cmp.Or(importers.CleanName(op.ID), identity))
		}
	}
}

// parameterKey is a parameter's place in a request.
type parameterKey struct{ in, name string }

func keyOf(in, name string) parameterKey {
	if in == "header" {
		name = strings.ToLower(name)
	}
	return parameterKey{in, name}
}

// parameterKeyOf gives the place of a parameter, or of a security scheme's API key.
func parameterKeyOf(p *node.Node) parameterKey { return keyOf(text(p.Get("in")), text(p.Get("name"))) }

// setAddress notes the upstream's url, whose query goes with every request.
func (d *document) setAddress(address string) {
	var err error
	if d.address, err = url.Parse(address); err != nil {
		d.address = &url.URL{} // loading the config reports it
	}
	for name := range d.address.Query() {
		d.supplied[keyOf("query", name)] = true
	}
}

// supplyHeader notes a header that the upstream sends, and the cookies that are named in its text.
func (d *document) supplyHeader(name, value string) {
	d.supplied[keyOf("header", name)] = true
	if strings.EqualFold(name, "cookie") {
		for pair := range strings.SplitSeq(value, ";") {
			cookie, _, _ := strings.Cut(pair, "=")
			d.supplied[keyOf("cookie", strings.TrimSpace(cookie))] = true
		}
	}
}
