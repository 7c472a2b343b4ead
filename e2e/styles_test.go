package e2e

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"

	"mcpproxy/internal/publicdata"
)

// styledRequests follows the table of style examples in the OpenAPI Specification, for the values p, [a, b] and
// {description: d, name: n}, or {bar: d, foo: n} in a form. It has no deepObject for a list, which goes by index.
var styledRequests = map[string]string{
	"cookies_standard":         "GET /cookies | Cookie: primitive=p; array=a; array=b; description=d; name=n",
	"cookies_form_exploded":    "GET /cookies | Cookie: primitive=p; array=a; array=b; description=d; name=n",
	"cookies_form_nonExploded": "GET /cookies | Cookie: primitive=p; array=a,b; object=description,d,name,n",

	"headers_standard":           "GET /headers | Primitive: p | Array: a,b | Object: description,d,name,n",
	"headers_simple_nonExploded": "GET /headers/simple | Primitive: p | Array: a,b | Object: description,d,name,n",
	"headers_simple_exploded":    "POST /headers/simple | Primitive: p | Array: a,b | Object: description=d,name=n",

	"paths_standard":           "GET /path/p/a,b/description,d,name,n",
	"paths_simple_nonExploded": "GET /path/simple/p/a,b/description,d,name,n",
	"paths_simple_exploded":    "POST /path/simple/p/a,b/description=d,name=n",
	"paths_matrix_nonExploded": "GET /path/matrix/;primitive=p/;array=a,b/;object=description,d,name,n",
	"paths_matrix_exploded":    "POST /path/matrix/;primitive=p/;array=a;array=b/;description=d;name=n",
	"paths_label_nonExploded":  "GET /path/label/.p/.a,b/.description,d,name,n",
	"paths_label_exploded":     "POST /path/label/.p/.a.b/.description=d.name=n",

	"query_standard":                   "GET /query?primitive=p&array=a&array=b&description=d&name=n",
	"query_form_nonExploded":           "GET /query/form?primitive=p&array=a,b&object=description,d,name,n",
	"query_form_exploded":              "POST /query/form?primitive=p&array=a&array=b&description=d&name=n",
	"query_spaceDelimited_nonExploded": "GET /query/spaceDelimited?array=a%20b&object=description%20d%20name%20n",
	"query_pipeDelimited_nonExploded":  "GET /query/pipeDelimited?array=a%7Cb&object=description%7Cd%7Cname%7Cn",
	"query_deepObject_nonExploded":     "GET /query/deepObject?object%5Bdescription%5D=d&object%5Bname%5D=n",

	"formData_standard":                   `POST /form-data | primitive: p | array: a | array: b | object: {"bar":"d","foo":"n"}`,
	"formData_form_nonExploded":           "POST /form-data/form | primitive: p | array: a,b | object: bar,d,foo,n",
	"form_data_form_exploded":             "PUT /form-data/form | primitive: p | array: a | array: b | bar: d | foo: n",
	"formData_spaceDelimited_nonExploded": "GET /form-data/spaceDelimited | array: a b | object: bar d foo n",
	"form_data_pipeDelimited_nonExploded": "POST /form-data/pipeDelimited | array: a|b | object: bar|d|foo|n",
	"form_data_deepObject_exploded":       "POST /form-data/deepObject | primitive: p | array[0]: a | array[1]: b | object[bar]: d | object[foo]: n",
}

func TestParameterStyles(t *testing.T) {
	t.Parallel()
	var upstream recorder
	document := publicdata.Glob(t, "openapi/parameters-style.oas31.json")[0]
	c := startProxy(t, setup{Config: exposing(document, serveREST(t, map[string]http.HandlerFunc{"/": upstream.ServeHTTP}))}).connect(t, modern)
	var list struct{ Tools []listedTool }
	must(t, json.Unmarshal(c.call("tools/list", "").Result, &list))
	wantEqual(t, "the number of tools", len(list.Tools), len(styledRequests))
	for _, tool := range list.Tools {
		arguments := map[string]any{"primitive": "p", "array": []string{"a", "b"}, "object": map[string]string{"description": "d", "name": "n"}}
		if strings.HasPrefix(tool.Name, "form") {
			arguments["object"] = map[string]string{"bar": "d", "foo": "n"}
		}
		maps.DeleteFunc(arguments, func(name string, _ any) bool { return tool.InputSchema["properties"].(map[string]any)[name] == nil })
		answer := c.tool(tool.Name, string(toJSON(arguments)))
		if requests := upstream.take(); len(requests) != 1 {
			t.Errorf("%s got %s", tool.Name, toJSON(answer.message))
		} else if got, want := requests[0].outline(), strings.Split(styledRequests[tool.Name], " | "); !slices.Equal(sorted(got), sorted(want)) {
			t.Errorf("%s\ngot  %q\nwant %q", tool.Name, got, want)
		}
	}
}

// sorted orders items by name, and keeps the order of those that share one.
func sorted(items []string) []string {
	name := func(item string) string { return strings.Split(item, ": ")[0] }
	return slices.SortedStableFunc(slices.Values(items), func(a, b string) int { return cmp.Compare(name(a), name(b)) })
}

// outline gives the request line, the headers that hold params, and the parts of a form.
func (s sent) outline() []string {
	items := []string{s.Method + " " + strings.TrimPrefix(s.URI, "/anything")}
	for _, name := range []string{"Cookie", "Primitive", "Array", "Object"} {
		for _, value := range s.Header[name] {
			items = append(items, name+": "+value)
		}
	}
	form := multipart.NewReader(strings.NewReader(s.Body), "BOUNDARY")
	for part, err := form.NextPart(); err == nil; part, err = form.NextPart() {
		value, _ := io.ReadAll(part)
		items = append(items, part.FormName()+": "+string(value))
	}
	return items
}
