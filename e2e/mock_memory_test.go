package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"mcpproxy/internal/publicdata"
)

// apiClient calls the tools of an OpenAPI upstream.
type apiClient struct {
	*client
	t *testing.T
	// schemas, unless nil, has the schema that each operation's reply must fit, as kin-openapi judges it.
	schemas map[string]*openapi3.Schema
}

func newAPIClient(t *testing.T, p *proxy, document string) apiClient {
	c := apiClient{p.connect(t, modern), t, map[string]*openapi3.Schema{}}
	parsed, _ := readDocument(t, document)
	for _, route := range operationsOf(parsed) {
		c.schemas[route.Operation.OperationID] = successSchema(route.Operation)
	}
	return c
}

// try gives a tool's value, or else the text of its error.
func (c apiClient) try(tool, arguments string, values ...any) (value any, failure string) {
	c.t.Helper()
	result := c.tool(tool, fmt.Sprintf(arguments, values...)).wantResult(c.t, `{}`).Result
	if strings.Contains(string(result), `"isError":true`) {
		return nil, string(result)
	}
	value = toolValue(c.t, result)
	if rules := c.schemas[tool]; rules != nil {
		if err := rules.VisitJSON(value, openapi3.VisitAsResponse(), openapi3.EnableFormatValidation()); err != nil {
			c.t.Errorf("%s gave %s, which its response schema refuses: %v", tool, toJSON(value), err)
		}
	}
	return value, ""
}

// get requires a success, and gives its value as JSON.
func (c apiClient) get(tool, arguments string, values ...any) []byte {
	c.t.Helper()
	value, failure := c.try(tool, arguments, values...)
	if failure != "" {
		c.t.Fatalf("%s %s failed: %s", tool, fmt.Sprintf(arguments, values...), failure)
	}
	return toJSON(value)
}

func (c apiClient) wantRefused(tool, arguments string, parts ...string) {
	c.t.Helper()
	c.tool(tool, arguments).wantToolError(c.t, parts...)
}

// valueAt follows a dotted path. At a list, it gives the value within each item.
func valueAt(v any, path string) any {
	if items, ok := v.([]any); ok && path != "" {
		values := []any{}
		for _, item := range items {
			values = append(values, valueAt(item, path))
		}
		return values
	}
	if path == "" {
		return v
	}
	name, rest, _ := strings.Cut(path, ".")
	fields, _ := v.(map[string]any)
	return valueAt(fields[name], rest)
}

func jsonAt(data []byte, path string) []byte { return toJSON(valueAt(decode(data), path)) }

func libraryDocument(t *testing.T) string {
	path, err := filepath.Abs("testdata/library.yaml")
	must(t, err)
	return path
}

func mockedLibrary(t *testing.T, more string, flags ...string) setup {
	return setup{Config: exposing(libraryDocument(t), untouched(t)) + more, Args: append(flags, "--mock")}
}

func startLibrary(t *testing.T, more string, flags ...string) apiClient {
	return newAPIClient(t, startProxy(t, mockedLibrary(t, more, flags...)), libraryDocument(t))
}

func TestMockedPetstoreRemembers(t *testing.T) {
	t.Parallel()
	for _, path := range publicdata.Glob(t, "openapi/petstore.*") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			c := newAPIClient(t, startProxy(t, setup{Config: exposing(path, untouched(t)), Args: []string{"--mock"}}), path)
			const status = `{"status":[%q]}`
			const rex = `{"name":"Rex","photoUrls":["a"],"status":"available","category":{"id":3,"name":"Dogs"},"tags":[{"id":1,"name":"good"}]}`
			wantExactJSON(t, c.get("findPetsByStatus", status, "available"), `[]`)
			c.get("addPet", rex)
			c.get("addPet", `{"name":"Tom","photoUrls":[],"status":"pending"}`)
			wantJSON(t, c.get("getPetById", `{"petId":1}`), rex)
			wantJSON(t, c.get("getPetById", `{"petId":2}`), `{"id":2,"name":"Tom"}`)
			wantJSON(t, c.get("findPetsByStatus", status, "available"), "["+rex+"]")
			wantExactJSON(t, jsonAt(c.get("findPetsByTags", `{"tags":["good","other"]}`), "id"), `[1]`)
			c.get("updatePetWithForm", `{"petId":1,"name":"Rex II","status":"sold"}`)
			c.get("updatePetWithForm", `{"petId":2,"status":"sold"}`)
			wantExactJSON(t, c.get("findPetsByStatus", status, "available"), `[]`)
			wantExactJSON(t, jsonAt(c.get("findPetsByStatus", status, "sold"), "name"), `["Rex II","Tom"]`)
			c.get("deletePet", `{"petId":1}`)
			c.wantRefused("getPetById", `{"petId":1}`, "404")
			c.wantRefused("deletePet", `{"petId":1}`, "404")
			wantExactJSON(t, jsonAt(c.get("findPetsByStatus", status, "sold"), "name"), `["Tom"]`)
			if strings.Contains(path, "swagger2") { // in the other, a pet's id is read-only
				c.get("addPet", `{"id":41,"name":"Kit","photoUrls":[]}`)
				c.get("updatePet", `{"id":41,"name":"Kat","photoUrls":["b"]}`)
				wantJSON(t, c.get("getPetById", `{"petId":41}`), `{"id":41,"name":"Kat","photoUrls":["b"]}`)
				c.wantRefused("updatePet", `{"id":1,"name":"Rex","photoUrls":[]}`, "404")
			}

			order := c.get("placeOrder", `{"petId":1,"quantity":2}`)
			wantJSON(t, order, `{"id":1,"petId":1,"quantity":2,"complete":false,"status":"placed"}`)
			wantExactJSON(t, c.get("getOrderById", `{"orderId":1}`), string(order))
			c.get("deleteOrder", `{"orderId":1}`)
			c.wantRefused("getOrderById", `{"orderId":1}`, "404")
			unseen := c.get("getOrderById", `{"orderId":7}`)
			wantJSON(t, unseen, `{"id":7}`)
			wantExactJSON(t, c.get("getOrderById", `{"orderId":7}`), string(unseen))

			c.get("createUser", `{"username":"ann","firstName":"Ann"}`)
			c.get("createUsersWithListInput", `{"body":[{"username":"bo","firstName":"Bo"},{"username":"cy","firstName":"Cy"}]}`)
			wantJSON(t, c.get("getUserByName", `{"username":"cy"}`), `{"username":"cy","firstName":"Cy"}`)
			c.get("updateUser", `{"username":"ann","lastName":"Lee"}`)
			wantJSON(t, c.get("getUserByName", `{"username":"ann"}`), `{"firstName":"Ann","lastName":"Lee"}`)
			c.get("deleteUser", `{"username":"ann"}`)
			c.wantRefused("getUserByName", `{"username":"ann"}`, "404")
			c.get("createUser", `{"username":"ann","firstName":"Anna"}`)
			wantJSON(t, c.get("getUserByName", `{"username":"ann"}`), `{"firstName":"Anna","lastName":""}`)
			c.get("getInventory", `{}`)
		})
	}
}

func TestMockedThings(t *testing.T) {
	t.Parallel()
	c := startLibrary(t, "")
	c.get("addShelf", `{"name":"a"}`)
	c.get("addShelf", `{"name":"b"}`)
	c.wantRefused("addShelf", `{"name":"a"}`, "422", `\"detail\":\"shelf a already exists`)
	c.wantRefused("editShelf", `{"shelf":"b","name":"a"}`, "409")

	book := c.get("addBook", `{"shelf":"b","title":"T","pages":"many"}`)
	wantJSON(t, book, `{"id":1,"shelf_id":2,"title":"T","cover":"soft","lent":false}`)
	wantNoText(t, string(book), "lent_at", "many")
	wantExactJSON(t, c.get("getBook", `{"shelf":"b","bookId":1}`), string(book))

	c.get("editShelf", `{"shelf":"b","name":"c"}`)
	c.wantRefused("getShelf", `{"shelf":"b"}`, "404", `\"status\":404`, "b was not found")
	wantExactJSON(t, c.get("getBook", `{"shelf":"c","bookId":1}`), string(book))

	// An id that was asked for is taken, and on no list.
	unseen := c.get("getBook", `{"shelf":"c","bookId":2}`)
	wantJSON(t, c.get("addBook", `{"shelf":"c","title":"U"}`), `{"id":3}`)
	wantExactJSON(t, c.get("getBook", `{"shelf":"c","bookId":2}`), string(unseen))
	wantExactJSON(t, jsonAt(c.get("listBooks", `{"shelf":"c"}`), "data.id"), `[1,3]`)

	// A cursor outlives its thing.
	cursor := jsonAt(c.get("listBooks", `{"shelf":"c","limit":1}`), "next_cursor")
	c.get("deleteBook", `{"shelf":"c","bookId":1}`)
	wantExactJSON(t, jsonAt(c.get("listBooks", `{"shelf":"c","cursor":%s}`, cursor), "data.id"), `[3]`)
	wantExactJSON(t, jsonAt(c.get("listBooks", `{"shelf":"c","cursor":"nonsense"}`), "data"), `[]`)
	wantExactJSON(t, c.get("listShelves", `{"page":99999999999999,"per_page":99999999999}`), `[]`)

	wantText(t, string(c.get("listGenres", `{"page":1}`)), "name")
	wantExactJSON(t, c.get("listGenres", `{"page":2}`), `[]`)
}

func TestMockedPagesEndWhenABodyChoosesThem(t *testing.T) {
	t.Parallel()
	c := startLibrary(t, "")
	first := c.get("searchGenres", `{"page_size":1}`)
	wantJSON(t, first, `{"results":[{"name":"poems"}],"has_more":true}`)
	wantExactJSON(t, c.get("searchGenres", `{"page_size":1,"start_cursor":%s}`, jsonAt(first, "next_cursor")), `{"results":[{"name":"plays"}],"has_more":false,"next_cursor":null}`)
}

func TestMockedActionsAndFilters(t *testing.T) {
	t.Parallel()
	c := startLibrary(t, "")
	club := c.get("addClub", `{"name":"Night Readers"}`)
	wantExactJSON(t, club, `{"id":1,"name":"Night Readers","slug":"night-readers","members":[],"clubs":[]}`)
	c.get("addClub", `{"name":"Day Readers"}`)
	wantExactJSON(t, c.get("remindClub", `{"club_slug":"night-readers"}`), string(club))
	wantJSON(t, c.get("addMembers", `{"club_slug":"night-readers","members":["amy"]}`), `{"id":1,"members":[{"login":"amy"}]}`)
	for query, ids := range map[string]string{`{"member":"amy"}`: `[1]`, `{"member":"none"}`: `[2]`, `{"q":"is:open readers day"}`: `[2]`} {
		wantExactJSON(t, jsonAt(c.get("listClubs", "%s", query), "id"), ids)
	}
}

func TestMockBoundsReferencesToTheSameThing(t *testing.T) {
	t.Parallel()
	c := startLibrary(t, "")
	c.get("addClub", `{"name":"a"}`)
	c.wantRefused("editClub", `{"club_slug":"a","clubs":[1`+strings.Repeat(",1", 999)+`]}`, "refers to more than 10000")
	wantJSON(t, c.get("editClub", `{"club_slug":"a","clubs":[1]}`), `{"clubs":[{"id":1}]}`)
}

func TestHandWrittenStepsReachTheMock(t *testing.T) {
	t.Parallel()
	c := startLibrary(t, `    auth: {oauth2: {token_url: "`+untouched(t)+`", client_id: a, client_secret: long-enough}}
tools:
  shelve:
    params: {name: string}
    result: {location: string}
    steps:
      - {if: 'params.name == "x"', fail: Not that name}
    http: {upstream: api, path: /shelves, json: {name: "${{ params.name }}"}}
    respond: {location: "${{ response.headers.location }}"}
  second_page:
    steps:
      - {http: {upstream: api, path: /shelves}, as: first}
    http: {upstream: api, url: "${{ first.links.next }}"}
    respond:
      names: ${{ map(response.body, .name) }}
      more: ${{ "next" in response.links }}
      total: ${{ response.headers["x-total-count"] }}
      limit: ${{ response.headers["x-rate-limit"] }}
  exists:
    params: {name: string}
    http: {upstream: api, path: "/shelves/${{ params.name }}", ok_status: [404]}
    respond: {status: "${{ response.status }}"}
  wanting_more:
    result: {name: string, floor: integer}
    http: {upstream: api, path: /shelves/a}
`)
	c.wantRefused("shelve", `{"name":"x"}`, "Not that name")
	wantText(t, string(c.get("shelve", `{"name":"a b"}`)), `/v1/shelves/a%20b"`)
	c.get("shelve", `{"name":"b"}`)
	c.get("shelve", `{"name":"c"}`)
	wantExactJSON(t, c.get("second_page", `{}`), `{"names":["c"],"more":false,"total":"3","limit":"10"}`)
	c.get("deleteShelf", `{"shelf":"b"}`)
	wantExactJSON(t, c.get("exists", `{"name":"b"}`), `{"status":404}`)
	wantText(t, string(c.get("wanting_more", `{}`)), "floor")
}

func TestMockWarnsOfAPathThatTheDocumentLacks(t *testing.T) {
	t.Parallel()
	p := startProxy(t, mockedLibrary(t, "tools: {typo: {http: {upstream: api, path: /shelfs}}}\n"))
	wantText(t, p.waitLog(t, "the config has warnings", 1), "document has no such method and path")
}

func TestRulesReachTheMock(t *testing.T) {
	t.Parallel()
	c := startLibrary(t, `rules:
  - match: {name: addShelf}
    after:
      - http: {upstream: api, path: "/shelves/${{ params.name }}/books", json: {title: Welcome}}
`)
	c.get("addShelf", `{"name":"a"}`)
	wantExactJSON(t, jsonAt(c.get("listBooks", `{"shelf":"a"}`), "data.title"), `["Welcome"]`)
}

func TestMockMemoryRepeatsUnderASeed(t *testing.T) {
	t.Parallel()
	run := func(seed string) string {
		c := startLibrary(t, "", "--seed", seed)
		return string(slices.Concat(c.get("addShelf", `{"name":"a"}`), c.get("addBook", `{"shelf":"a"}`), c.get("getBook", `{"shelf":"b","bookId":7}`)))
	}
	first := run("1")
	wantEqual(t, "a second run", run("1"), first)
	wantNoText(t, run("2"), first)
}

// resetState needs a proxy with --admin.
func (p *proxy) resetState(t *testing.T) {
	var admin struct{ URL string }
	must(t, json.Unmarshal([]byte(p.waitLog(t, "admin", 1)), &admin))
	request, err := http.NewRequestWithContext(testContext(t), http.MethodDelete, strings.TrimSuffix(admin.URL, "/")+"/api/state", nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, response.Body.Close())
	wantEqual(t, "the class of the status of a reset", response.StatusCode/100, 2)
}

func TestMockMemoryIsBoundedAndCanBeReset(t *testing.T) {
	t.Parallel()
	p := startProxy(t, mockedLibrary(t, "server: {limits: {state_bytes: 65536}}\n", "--admin", "127.0.0.1:0"))
	c := newAPIClient(t, p, libraryDocument(t))
	made, failure := -1, ""
	for ; failure == "" && made < 1000; made++ {
		_, failure = c.try("addBook", `{"shelf":"a","title":%q}`, strings.Repeat("x", 500))
	}
	wantText(t, failure, "no more room for mock state")
	wantExactJSON(t, jsonAt(c.get("listAllBooks", `{"limit":1}`), "meta.total"), fmt.Sprint(made))
	for id := range 10 { // the first few may still be stored
		arguments := fmt.Sprintf(`{"shelf":"new %d","bookId":5000}`, id)
		unseen := c.get("getBook", "%s", arguments)
		wantJSON(t, unseen, `{"id":5000}`)
		wantExactJSON(t, c.get("getBook", "%s", arguments), string(unseen))
	}
	p.resetState(t)
	wantExactJSON(t, jsonAt(c.get("listAllBooks", `{}`), "items"), `[]`)
	wantJSON(t, c.get("addBook", `{"shelf":"a"}`), `{"id":1}`)
}

// Alertmanager makes a silence at /silences, replies with only its id, and reads it at /silence/{silenceID}.
func TestMockedAlertmanagerRemembers(t *testing.T) {
	t.Parallel()
	path := publicdata.Glob(t, "openapi/alertmanager-v2.swagger2.yaml")[0]
	c := newAPIClient(t, startProxy(t, setup{Config: exposing(path, untouched(t)), Args: []string{"--mock"}}), path)
	const silence = `{"comment":"Deploy","createdBy":"ann","startsAt":"2030-01-01T00:00:00Z","endsAt":"2030-01-02T00:00:00Z","matchers":[{"name":"a","value":"b","isRegex":false}]}`
	id := jsonAt(c.get("postSilences", silence), "silenceID")
	wantJSON(t, c.get("getSilence", `{"silenceID":%s}`, id), silence)
	wantJSON(t, c.get("getSilences", `{}`), "["+silence+"]")
	c.get("deleteSilence", `{"silenceID":%s}`, id)
	c.wantRefused("getSilence", fmt.Sprintf(`{"silenceID":%s}`, id), "404")
}

func TestReplicasShareMockMemory(t *testing.T) {
	t.Parallel()
	f := startFleet(t, mockedLibrary(t, ""))
	const callers, books = 8, 5
	var group sync.WaitGroup
	unseen, made := make([]string, callers), make([]bool, callers)
	for i := range callers {
		c := newAPIClient(t, []*proxy{f.a, f.b}[i%2], libraryDocument(t))
		group.Go(func() {
			_, failure := c.try("addShelf", `{"name":"one"}`)
			value, _ := c.try("getBook", `{"shelf":"other","bookId":1000}`)
			made[i], unseen[i] = failure == "", string(toJSON(value))
			for range books {
				c.try("addBook", `{"shelf":"one"}`)
			}
			c.try("editBook", `{"shelf":"one","bookId":1,%q:"set"}`, []string{"title", "genre"}[i%2])
		})
	}
	group.Wait()
	wantEqual(t, "the calls that made the shelf", len(slices.DeleteFunc(made, func(ok bool) bool { return !ok })), 1)
	wantEqual(t, "the examples of one id", len(slices.Compact(unseen)), 1)
	c := newAPIClient(t, f.a, libraryDocument(t))
	var ids []int
	must(t, json.Unmarshal(jsonAt(c.get("listBooks", `{"shelf":"one"}`), "data.id"), &ids))
	wantEqual(t, "the distinct ids", len(slices.Compact(slices.Sorted(slices.Values(ids)))), callers*books)
	wantJSON(t, c.get("getBook", `{"shelf":"one","bookId":1}`), `{"title":"set","genre":"set"}`)
}

// modelBook is what a book must be, by the calls so far.
type modelBook struct {
	shelf, title, genre string
	gone                bool
}

func TestMockMemoryAgainstAModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			c, rng := startLibrary(t, "", "--seed", fmt.Sprint(seed)), rand.New(rand.NewPCG(seed, 0))
			names, shelves, books := []string{"a", "b c", "é?&"}, map[string]bool{}, map[int]*modelBook{}
			for _, name := range names {
				c.get("addShelf", `{"name":%q}`, name)
				shelves[name] = true
			}
			for step := range 250 {
				shelf, id := names[rng.IntN(len(names))], 1+rng.IntN(max(len(books), 1))
				title, genre, book := fmt.Sprint("title ", step), []string{"poems", "plays"}[rng.IntN(2)], books[id]
				pages := []string{`12`, `-1`, `"7"`, `"x"`, `[1]`, `{"a":1}`, `1.5`}[rng.IntN(7)]
				call := func(succeeds bool, tool, arguments string, values ...any) []byte {
					t.Helper()
					value, failure := c.try(tool, arguments, values...)
					if succeeds != (failure == "") {
						t.Fatalf("step %d: %s %s: want success %t, got %q", step, tool, fmt.Sprintf(arguments, values...), succeeds, failure)
					}
					return toJSON(value)
				}
				switch n := rng.IntN(40); {
				case n < 4:
					call(!shelves[shelf], "addShelf", `{"name":%q}`, shelf)
					shelves[shelf] = true
				case n < 5:
					call(shelves[shelf], "deleteShelf", `{"shelf":%q}`, shelf)
					shelves[shelf] = false
					for _, book := range books {
						if book.shelf == shelf {
							book.shelf, book.gone = "", true
						}
					}
				case n < 18:
					got := call(shelves[shelf], "addBook", `{"shelf":%q,"title":%q,"genre":%q,"pages":%s}`, shelf, title, genre, pages)
					if shelves[shelf] {
						books[len(books)+1] = &modelBook{shelf, title, genre, false}
						wantJSON(t, got, fmt.Sprintf(`{"id":%d,"title":%q}`, len(books), title))
					}
				case n < 24:
					checkBookLists(c, books, shelves, shelf, genre, 1+rng.IntN(4))
				case book == nil || book.shelf == "":
				case n < 30:
					call(!book.gone, "editBook", `{"shelf":%q,"bookId":%d,"title":%q,"pages":%s}`, book.shelf, id, title, pages)
					book.title = title
				case n < 33:
					call(!book.gone, "deleteBook", `{"shelf":%q,"bookId":%d}`, book.shelf, id)
					book.gone = true
				default:
					if got := call(!book.gone, "getBook", `{"shelf":%q,"bookId":%d}`, book.shelf, id); !book.gone {
						wantJSON(t, got, fmt.Sprintf(`{"id":%d,"title":%q,"genre":%q}`, id, book.title, book.genre))
					}
				}
			}
		})
	}
}

// checkBookLists pages through all books by offset, and through those of one shelf and genre by cursor.
func checkBookLists(c apiClient, books map[int]*modelBook, shelves map[string]bool, shelf, genre string, size int) {
	var all, chosen, got []any
	for _, id := range slices.Sorted(maps.Keys(books)) {
		if book := books[id]; !book.gone {
			if all = append(all, book.title); book.shelf == shelf && book.genre == genre {
				chosen = append(chosen, book.title)
			}
		}
	}
	for offset := 0; offset == len(got) && offset <= len(all); offset += size {
		page := c.get("listAllBooks", `{"limit":%d,"offset":%d}`, size, offset)
		wantExactJSON(c.t, jsonAt(page, "meta.total"), fmt.Sprint(len(all)))
		got = append(got, valueAt(decode(page), "items.title").([]any)...)
	}
	wantExactJSON(c.t, toJSON(got), string(toJSON(all)))
	if !shelves[shelf] {
		c.wantRefused("listBooks", fmt.Sprintf(`{"shelf":%q}`, shelf), "404")
		return
	}
	got = nil
	for cursor := `""`; cursor != "null" && len(got) <= len(chosen); {
		page := c.get("listBooks", `{"shelf":%q,"genre":%q,"limit":%d,"cursor":%s}`, shelf, genre, size, cursor)
		got, cursor = append(got, valueAt(decode(page), "data.title").([]any)...), string(jsonAt(page, "next_cursor"))
		wantExactJSON(c.t, jsonAt(page, "has_more"), fmt.Sprint(len(got) < len(chosen)))
	}
	wantExactJSON(c.t, toJSON(got), string(toJSON(chosen)))
}
