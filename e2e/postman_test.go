package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"mcpproxy/config/node"
)

const (
	// anyValue is what newman sends for a dynamic variable.
	anyValue   = "909090909"
	uploadText = "a file's text"
)

// TestPostmanImportSendsWhatNewmanSends runs on our own collection, and on those that POSTMAN_COLLECTIONS lists as PATH does.
func TestPostmanImportSendsWhatNewmanSends(t *testing.T) {
	t.Parallel()
	own := filepath.Join(repoRoot, "internal/importers/postman/testdata/shop.json")
	for _, path := range append([]string{own}, filepath.SplitList(os.Getenv("POSTMAN_COLLECTIONS"))...) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			path, err := filepath.Abs(path)
			must(t, err)
			imported := runCLI(t, setup{}, "import", "postman", path).wantExit(t, 0)
			runCLI(t, setup{Config: imported.Stdout}, "check").wantExit(t, 0)
			compareWithNewman(t, path)
		})
	}
}

func TestPostmanImportChecksArguments(t *testing.T) {
	t.Parallel()
	recorder := startRequestRecorder(t)
	files := map[string]string{"c.json": `{"info": {}, "variable": [{"key": "id", "value": "7"}], "item": [
		{"name": "list", "request": "a.example.com/issues?page=1"},
		{"name": "lock", "request": {"method": "PUT", "url": "a.example.com/issues/{{id}}/lock"}}]}`}
	imported := runCLI(t, setup{Files: files}, "import", "postman", "c.json", "--url", recorder.URL).wantExit(t, 0)
	c := startProxy(t, setup{Config: imported.Stdout}).connect(t, modern)
	for arguments, want := range map[string]string{`{}`: "1", `{"page": 2}`: "2", `{"page": "last"}`: "last"} {
		c.tool("list", arguments)
		wantEqual(t, "the page for "+arguments, recorder.take()[""]["query page[0]"], want)
	}
	wantText(t, string(toJSON(c.tool("lock", `{}`).message)), "id", "required")
	wantEqual(t, "requests for a call with no id", len(recorder.take()), 0)
}

func TestImportRefusesAURL(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"openapi", "postman"} {
		wantText(t, runCLI(t, setup{}, "import", format, "http://127.0.0.1/api.json").Stderr, "download the document first")
	}
}

// newmanRun is what node/newman.mjs prints.
type newmanRun struct {
	Items []struct {
		Name string
		// Disabled has the names of its disabled fields.
		Disabled []string
	}
	// Values has the value of each variable.
	Values   map[string]string
	Failures []string
}

func compareWithNewman(t *testing.T, path string) {
	recorder, dir := startRequestRecorder(t), folder(t.TempDir())
	run := runNode[newmanRun](t, "newman.mjs", map[string]string{
		"collection": path, "origin": recorder.URL, "folder": string(dir), "anyValue": anyValue, "fileText": uploadText,
	})
	wantEqual(t, "newman's failures", strings.Join(run.Failures, "\n"), "")
	wanted := recorder.take()

	config, _ := node.Parse(configName, []byte(runCLI(t, setup{Dir: dir}, "import", "postman", "copy.json").wantExit(t, 0).Stdout))
	for _, upstream := range config.Get("upstreams").Fields {
		if address := upstream.Value.Get("url").Text; !strings.HasPrefix(address+"/", recorder.URL+"/") || upstream.Value.Get("auth").Get("oauth2") != nil {
			t.Fatalf("upstream %s would reach a server other than the recorder", upstream.Key)
		}
	}
	config.Fields = slices.DeleteFunc(config.Fields, func(f node.Field) bool { return f.Key == "rules" }) // nobody is there to confirm
	inputs := &postmanInputs{variables: run.Values, standIns: map[string]string{}}
	var env []string
	for _, secret := range cmp.Or(config.Get("secrets"), &node.Node{}).Fields {
		env = append(env, secret.Value.Get("env").Text+"="+inputs.secret(secret.Key))
	}
	c := startProxy(t, setup{Config: string(config.JSON()), Env: env}).connect(t, modern)
	tools := config.Get("tools").Fields
	if len(tools) != len(run.Items) {
		t.Fatalf("%d tools for %d requests", len(tools), len(run.Items))
	}
	fields, loose := 0, 0
	for i, tool := range tools {
		answer := c.tool(tool.Key, inputs.arguments(tool.Value.Get("params"), run.Items[i].Disabled))
		got, want := recorder.take()[strconv.Itoa(i)], wanted[strconv.Itoa(i)]
		if got == nil || want == nil {
			t.Errorf("%s: newman sent %v, and the tool answered %s", tool.Key, want, toJSON(answer.message))
			continue
		}
		both := maps.Clone(got)
		maps.Copy(both, want)
		for _, name := range slices.Sorted(maps.Keys(both)) {
			ours, weSent := got[name]
			theirs, theySent := want[name]
			switch fields++; {
			case weSent && theySent && ours == theirs:
			case weSent && theySent && inputs.standsFor(ours, theirs):
				loose++
			default:
				t.Errorf("%s: %s is %.300q (sent: %t), and newman's is %.300q (sent: %t)", tool.Key, name, ours, weSent, theirs, theySent)
			}
		}
	}
	t.Logf("%d requests with %d fields, of which %d have a stand-in for a credential, a dynamic variable or a missing example", len(tools), fields, loose)
}

// postmanInputs gives tools the values that newman has.
type postmanInputs struct {
	variables map[string]string
	// standIns has, for each number that stands for a credential written in the file, what newman sent in its place.
	standIns map[string]string
}

var (
	notAlphanumeric = regexp.MustCompile(`[^a-z0-9]`)
	postmanVariable = regexp.MustCompile(`\{\{[^{}]+\}\}`)
	secretStandIn   = regexp.MustCompile(`8080\d{5}`)
	// unknownValue is anyValue, or what a collection has in place of an example: a path variable's name, or a type's.
	unknownValue = regexp.MustCompile(anyValue + `|/:\w+|<(?:string|integer|long|number|float|double|boolean|date|dateTime|uuid|email|uri|object)>`)
)

func sameName(a, b string) bool {
	return notAlphanumeric.ReplaceAllString(strings.ToLower(a), "") == notAlphanumeric.ReplaceAllString(strings.ToLower(b), "")
}

// variable gives the value of the variable that a param or secret is named for, or "".
func (in *postmanInputs) variable(name string) string {
	if value, ok := in.variables[name]; ok {
		return value
	}
	for _, variable := range slices.Sorted(maps.Keys(in.variables)) {
		if sameName(variable, name) {
			return in.variables[variable]
		}
	}
	return ""
}

func (in *postmanInputs) secret(name string) string {
	if value := in.variable(name); value != "" {
		return value
	}
	standIn := strconv.Itoa(808000000 + len(in.standIns))
	in.standIns[standIn] = ""
	return standIn
}

// arguments gives each param its example or its variable's value, and leaves out those with a default.
func (in *postmanInputs) arguments(params *node.Node, disabled []string) string {
	arguments := map[string]json.RawMessage{}
	for _, p := range params.Fields {
		schema, value := p.Value, cmp.Or(in.variable(p.Key), anyValue)
		if schema.Get("optional") != nil {
			value = anyValue
		}
		switch kind := cmp.Or(schema.Get("type"), schema).Text; {
		case schema.Get("default") != nil, schema.Get("optional") != nil && slices.ContainsFunc(disabled, func(name string) bool { return sameName(name, p.Key) }):
		case schema.Get("examples") != nil:
			arguments[p.Key] = postmanVariable.ReplaceAllFunc(schema.Get("examples").Items[0].JSON(), func(reference []byte) []byte {
				return []byte(in.variables[strings.Trim(string(reference), "{}")])
			})
		case strings.HasPrefix(string(schema.Get("description").JSON()), `"A file, in base64`):
			arguments[p.Key] = toJSON([]byte(uploadText))
		case strings.HasSuffix(p.Key, "_filename"):
			arguments[p.Key] = toJSON("upload.txt")
		case kind == "boolean":
			arguments[p.Key] = toJSON(true)
		case kind == "string":
			arguments[p.Key] = toJSON(value)
		default:
			arguments[p.Key] = json.RawMessage(value)
		}
	}
	return string(toJSON(arguments))
}

// standsFor reports whether two values differ only where one has a stand-in. That of a secret must always stand for the same.
func (in *postmanInputs) standsFor(ours, theirs string) bool {
	pattern := func(text string, standIn *regexp.Regexp) *regexp.Regexp {
		return regexp.MustCompile(`(?s)^` + standIn.ReplaceAllString(regexp.QuoteMeta(text), "(.*)") + `$`)
	}
	if used := secretStandIn.FindAllString(ours, -1); used != nil {
		match := pattern(ours, secretStandIn).FindStringSubmatch(theirs)
		for i := 0; match != nil && i < len(used); i++ {
			if in.standIns[used[i]] = cmp.Or(in.standIns[used[i]], match[i+1]); in.standIns[used[i]] != match[i+1] {
				return false
			}
		}
		return match != nil
	}
	typeName := regexp.MustCompile(`^"<(?:integer|long|number|float|double|boolean)>"$`)
	return typeName.MatchString(theirs) || pattern(theirs, unknownValue).MatchString(ours) || pattern(ours, unknownValue).MatchString(theirs)
}

// requestFields is a request as a service reads it: each of its values, by a name such as "query page[0]".
type requestFields map[string]string

// requestRecorder keeps requests by their header X-Item.
type requestRecorder struct {
	*httptest.Server
	mu       sync.Mutex
	requests map[string]requestFields
}

func startRequestRecorder(t *testing.T) *requestRecorder {
	recorder := &requestRecorder{requests: map[string]requestFields{}}
	recorder.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close") // newman can hang while a connection stays open
		fields := fieldsOfRequest(r)
		recorder.mu.Lock()
		defer recorder.mu.Unlock()
		recorder.requests[r.Header.Get("X-Item")] = fields
	}))
	t.Cleanup(recorder.Close)
	return recorder
}

func (r *requestRecorder) take() map[string]requestFields {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.requests
	r.requests = map[string]requestFields{}
	return taken
}

// clientHeaders are those that each client writes in its own way, if a collection does not.
var clientHeaders = regexp.MustCompile(`^(?:Accept-Encoding:|Connection:|Content-Length:|Postman-Token:|Cache-Control: no-cache$|` +
	`Accept: (?:\*/\*|application/json, \*/\*;q=0\.\d)$|User-Agent: (?:PostmanRuntime|mcpproxy|Go-http-client))`)

func fieldsOfRequest(r *http.Request) requestFields {
	fields := requestFields{"method": r.Method, "path": r.URL.Path}
	fields.addForm("query", r.URL.RawQuery)
	for name, values := range r.Header {
		if value := strings.Join(values, ", "); !clientHeaders.MatchString(name + ": " + value) {
			fields["header "+name] = value
		}
	}
	if user, password, ok := r.BasicAuth(); ok {
		fields["header Authorization"] = "Basic " + user + ":" + password
	}
	mediaType, options, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if options["boundary"] != "" {
		fields["header Content-Type"] = mediaType
		reader := multipart.NewReader(r.Body, options["boundary"])
		for part, err := reader.NextPart(); err == nil; part, err = reader.NextPart() {
			content, _ := io.ReadAll(part) // a part that is cut short differs from the other client's
			fields[fmt.Sprintf("part %s %s %s", part.FormName(), part.FileName(), part.Header.Get("Content-Type"))] += string(content)
		}
		return fields
	}
	switch body, _ := io.ReadAll(r.Body); {
	case json.Valid(body):
		value, _ := node.Parse("body.json", body)
		fields.addJSON("json ", value)
	case mediaType == "application/x-www-form-urlencoded":
		fields.addForm("form", string(body))
	case len(body) > 0:
		fields["body"] = string(body)
	}
	return fields
}

func (f requestFields) addForm(place, encoded string) {
	// ParseQuery would drop a field with a semicolon.
	form, err := url.ParseQuery(strings.ReplaceAll(encoded, ";", "%3B"))
	if err != nil {
		f[place] = encoded
	}
	for name, values := range form {
		for i, value := range values {
			f[fmt.Sprintf("%s %s[%d]", place, name, i)] = value
		}
	}
}

func (f requestFields) addJSON(path string, value *node.Node) {
	if len(value.Items)+len(value.Fields) == 0 {
		f[path] = string(value.JSON())
	}
	for i, item := range value.Items {
		f.addJSON(fmt.Sprintf("%s[%d]", path, i), item)
	}
	for _, field := range value.Fields {
		f.addJSON(path+"."+field.Key, field.Value)
	}
}
