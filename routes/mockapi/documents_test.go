package mockapi_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"

	"mcpproxy/config"
	"mcpproxy/internal/app"
	"mcpproxy/internal/store"
	"mcpproxy/routes/mockapi"
	"mcpproxy/upstream"
)

// mockedDocument is the mock of a document in JSON, with kin-openapi's reading of it to judge the replies.
type mockedDocument struct {
	testing.TB
	decl    *config.Upstream
	service *mockapi.Service
	judge   *openapi3.T
	env     mockapi.Env
	// misfits has the first reply of each operation that breaks its schema.
	misfits map[*config.Operation]error
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// loadDocument gives a mock with no judge.
func loadDocument(t testing.TB, path string) *mockedDocument {
	file := filepath.Join(t.TempDir(), "mcpproxy.yaml")
	check(t, os.WriteFile(file, fmt.Appendf(nil, "upstreams: {api: {type: http, url: 'https://example.com/base', openapi: %q}}", path), 0o600))
	loaded := app.Load(app.Source{Files: []string{file}})
	check(t, loaded.Err())
	decl, _ := loaded.Plan.Config.Upstreams.Get("api")
	service, err := mockapi.New("api", decl)
	check(t, err)
	d := &mockedDocument{TB: t, decl: decl, service: service, misfits: map[*config.Operation]error{}}
	d.reset()
	return d
}

func mockDocument(t testing.TB, path string) *mockedDocument {
	d := loadDocument(t, path)
	data, err := os.ReadFile(path)
	check(t, err)
	// The choices of real documents overlap.
	data = []byte(strings.NewReplacer(`"oneOf"`, `"anyOf"`, "/oneOf/", "/anyOf/").Replace(string(data)))
	var old openapi2.T
	if json.Unmarshal(data, &old) == nil && old.Swagger != "" {
		d.judge, err = openapi2conv.ToV3(&old)
	} else {
		d.judge, err = openapi3.NewLoader().LoadFromData(data)
	}
	check(t, err)
	return d
}

// send makes a request whose target is a path and a query.
func (d *mockedDocument) send(method, target, body string) *upstream.HTTPResponse {
	d.Helper()
	req := &upstream.HTTPRequest{Method: method, Link: "https://example.com/base" + target, Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(body)}
	resp, err := d.service.Do(d.Context(), d.env, nil, req)
	check(d, err)
	return resp
}

func (d *mockedDocument) reset() {
	d.env = mockapi.Env{State: store.NewMemory(time.Now).Space("mock", store.Bounds{Keys: 1 << 20, Bytes: 1 << 30}), Rand: rand.New(rand.NewPCG(1, 1)), Now: time.Unix(1_800_000_000, 0)}
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// call gives the status and body of a reply, and notes one that does not fit. The last parameter of the path is last,
// and any other is 7.
func (d *mockedDocument) call(op *config.Operation, last, body string) (status int, value any) {
	left := len(placeholder.FindAllString(op.Path, -1))
	path, _, _ := strings.Cut(strings.ReplaceAll(op.Path, "#", "?"), "?")
	path = placeholder.ReplaceAllStringFunc(path, func(string) string {
		if left--; left == 0 {
			return url.PathEscape(last)
		}
		return "7"
	})
	req := &upstream.HTTPRequest{Method: op.Method, Path: path, Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(body)}
	resp, err := d.service.Do(d.Context(), d.env, op, req)
	if err == nil {
		if status = resp.Status; json.Unmarshal(resp.Body, &value) != nil {
			return status, nil
		}
		err = d.misfit(op, status, value)
	}
	if err != nil && d.misfits[op] == nil {
		d.misfits[op] = err
	}
	return status, value
}

func (d *mockedDocument) misfit(op *config.Operation, status int, value any) error {
	described := d.judge.Paths.Value(op.Path).GetOperation(op.Method)
	if described == nil || described.Responses == nil || described.Responses.Status(status) == nil {
		return nil
	}
	media := described.Responses.Status(status).Value.Content.Get("application/json")
	if media == nil || media.Schema == nil {
		return nil
	}
	err := media.Schema.Value.VisitJSON(value, openapi3.VisitAsResponse())
	refused, ok := errors.AsType[*openapi3.SchemaError](err)
	if !ok {
		return err
	}
	for inner := refused; ok; inner, ok = errors.AsType[*openapi3.SchemaError](inner.Origin) {
		refused = inner
	}
	return fmt.Errorf("%d: /%s: %s", status, strings.Join(refused.JSONPointer(), "/"), refused.Reason)
}

// roundTrip reports whether a thing can be made, read by some field of the reply or by its name, deleted, and then missed.
func (d *mockedDocument) roundTrip(create, read, remove *config.Operation) bool {
	const body = `{"name":"made"}`
	d.reset()
	_, made := d.call(create, "7", body)
	scalars := scalarsOf(made, 2)
	for _, key := range slices.Compact(append([]string{"made", "1"}, slices.Sorted(maps.Values(scalars))...)) {
		if key == "" || strings.Contains(key, "/") {
			continue
		}
		// An id never seen gets an example too, so the thing must differ from that.
		d.reset()
		d.env.Rand = rand.New(rand.NewPCG(2, 2))
		_, unseen := d.call(read, key, "")
		d.reset()
		d.call(create, "7", body)
		status, got := d.call(read, key, "")
		found := scalarsOf(got, 2)
		same := 0
		for name, v := range scalars {
			if other, ok := found[name]; ok && other != v {
				same = -len(scalars)
			} else if ok {
				same++
			}
		}
		if status/100 != 2 || reflect.DeepEqual(got, unseen) || same <= 0 && found["name"] != "made" {
			continue
		}
		deleted, _ := d.call(remove, key, "")
		missed, _ := d.call(read, key, "")
		return deleted/100 == 2 && missed == http.StatusNotFound
	}
	return false
}

// scalarsOf gives the texts and numbers of an object. If it has no id, it gives those of the objects in it.
func scalarsOf(v any, depth int) map[string]string {
	fields, _ := v.(map[string]any)
	scalars := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch field := fields[name].(type) {
		case string:
			scalars[name] = field
		case float64:
			scalars[name] = fmt.Sprintf("%.0f", field)
		case map[string]any:
			if depth > 1 && fields["id"] == nil {
				maps.Copy(scalars, scalarsOf(field, depth-1))
			}
		}
	}
	return scalars
}

// BenchmarkDocuments measures, for each JSON document in OPENAPI_DOCUMENTS, how many operations give replies that fit,
// and in how many collections a thing can be made, read and deleted. A collection is a path with a POST, below which a
// parameter has a GET and a DELETE. Each failure is printed, and fails nothing.
func BenchmarkDocuments(b *testing.B) {
	paths := filepath.SplitList(os.Getenv("OPENAPI_DOCUMENTS"))
	if len(paths) == 0 {
		b.Skip("set OPENAPI_DOCUMENTS to the absolute paths of some OpenAPI documents")
	}
	lastParam := regexp.MustCompile(`/\{[^{}/]*\}(\.json|/|)$`)
	for _, path := range paths {
		b.Run(filepath.Base(path), func(b *testing.B) {
			d, collections, working := mockDocument(b, path), 0, 0
			for _, op := range d.decl.API.Operations {
				d.reset()
				d.call(op, "7", `{"name":"made","description":5,"id":"x","tags":"y"}`)
			}
			for _, read := range d.decl.API.Operations {
				collection := lastParam.ReplaceAllString(read.Path, "$1")
				create, remove := d.decl.API.Find("POST "+collection), d.decl.API.Find("DELETE "+read.Path)
				if read.Method != http.MethodGet || collection == read.Path || create == nil || remove == nil {
					continue
				}
				if collections++; d.roundTrip(create, read, remove) {
					working++
				} else {
					fmt.Println(filepath.Base(path), "does not remember", read.Path)
				}
				if list := d.decl.API.Find("GET " + collection); list != nil {
					d.call(create, "7", `{"name":"listed"}`)
					d.call(list, "7", "")
				}
			}
			for op, err := range d.misfits {
				fmt.Printf("%s %s %s: %.200s\n", filepath.Base(path), op.Method, op.Path, strings.Join(strings.Fields(err.Error()), " "))
			}
			b.ReportMetric(float64(len(d.decl.API.Operations)), "operations")
			b.ReportMetric(float64(len(d.decl.API.Operations)-len(d.misfits)), "fit")
			b.ReportMetric(float64(collections), "collections")
			b.ReportMetric(float64(working), "remember")
		})
	}
}

// BenchmarkGitHub needs OPENAPI_DOCUMENTS to have api.github.com.json. It measures what the first mocked call spends on
// reading the document, and lists of issues.
func BenchmarkGitHub(b *testing.B) {
	paths := filepath.SplitList(os.Getenv("OPENAPI_DOCUMENTS"))
	i := slices.IndexFunc(paths, func(path string) bool { return filepath.Base(path) == "api.github.com.json" })
	if i < 0 {
		b.Skip("set OPENAPI_DOCUMENTS to the absolute path of api.github.com.json")
	}
	d := loadDocument(b, paths[i])
	b.Run("New", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			_, err := mockapi.New("api", d.decl)
			check(b, err)
		}
	})
	for _, n := range []int{100, 1000} {
		d.reset()
		for i := range n {
			d.send(http.MethodPost, "/repos/acme/site/issues", fmt.Sprintf(`{"title":"Issue %d"}`, i))
		}
		for _, size := range []int{30, n} {
			b.Run(fmt.Sprintf("List%dOf%d", size, n), func(b *testing.B) {
				b.ReportAllocs()
				var body []byte
				for b.Loop() {
					body = d.send(http.MethodGet, fmt.Sprint("/repos/acme/site/issues?per_page=", size), "").Body
				}
				if got := strings.Count(string(body), `"title":"Issue `); got != size {
					b.Fatalf("the list has %d issues", got)
				}
			})
		}
	}
}
