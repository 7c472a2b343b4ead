package e2e

import (
	"cmp"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// everyCapability is what a client of each era can declare.
func everyCapability(e era) string {
	const both = `{"elicitation":{"form":{},"url":{}},"sampling":{"tools":{}},"roots":{},` +
		`"extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}`
	if e == modern {
		return both + `,"io.modelcontextprotocol/tasks":{}}}`
	}
	return both + `},"tasks":{"requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}}}`
}

// pairing is one client of one server.
type pairing struct {
	subject *subject
	era     era
	capable bool
}

// directEra is the client's era, unless the server does not speak that.
func (p pairing) directEra() era { return cmp.Or(p.subject.only, p.era) }

// TestDifferential makes every call of each server directly and through a proxy with "expose: all", and compares
// the transcripts. They may differ only as permittedDifferences says, and the docs must have that same list.
//
// Where a server speaks one era, a client of the other can't call it directly. Its transcript through the proxy is then
// compared with the direct one of the server's era, and what the protocol itself changes is the difference "Eras".
func TestDifferential(t *testing.T) {
	t.Parallel()
	subjects := append([]*subject{everythingSubject(), appSubject()}, goSubjects()...)
	var mu sync.Mutex // guards the next two
	occurred, left := map[string]bool{}, 4*len(subjects)
	t.Cleanup(func() {
		for _, permitted := range permittedDifferences() {
			if left == 0 && !occurred[permitted.name] { // -run or a skip may leave pairings out
				t.Errorf("the difference %q never occurs: take it out of the test and the docs", permitted.name)
			}
		}
	})
	for _, s := range subjects {
		for name, capable := range map[string]bool{"no capabilities": false, "all capabilities": true} {
			t.Run(s.name+" "+name, func(t *testing.T) {
				t.Parallel()
				direct, proxied := transcribe(t, s, capable)
				mu.Lock()
				defer mu.Unlock()
				for e := range proxied {
					if p := (pairing{s, e, capable}); direct[p.directEra()] != nil {
						p.check(t, direct[p.directEra()], proxied[e], occurred)
						left--
					}
				}
			})
		}
	}
}

// check fails for each difference that is not permitted, and adds the names of the others to occurred.
func (p pairing) check(t *testing.T, direct, proxied transcript, occurred map[string]bool) {
	for label := range direct {
		wantSameOrder(t, label, lookUp(direct[label], "order"), lookUp(proxied[label], "order"))
	}
	for _, d := range p.compare(nil, map[string]any(direct), map[string]any(proxied)) {
		d.directly, d.throughProxy = direct[d.label], proxied[d.label]
		if d.path == "order" || strings.HasPrefix(d.path, "order ") {
			continue
		}
		if name := d.permittedAs(); name != "" {
			occurred[name] = true
		} else {
			t.Errorf("%s client: %s, at %s:\n direct  %.400s\n proxied %.400s", p.era, d.label, d.path, toJSON(d.direct), toJSON(d.proxied))
		}
	}
}

// wantSameOrder compares the order of the entries that both lists have. One that only one has is a difference of its own.
func wantSameOrder(t *testing.T, label string, direct, proxied any) {
	a, _ := direct.([]any)
	b, _ := proxied.([]any)
	common := func(list, other []any) string {
		return string(toJSON(slices.DeleteFunc(append([]any{}, list...), func(key any) bool { return !slices.Contains(other, key) })))
	}
	wantEqual(t, "the order of "+label, common(b, a), common(a, b))
}

func TestDifferencesAreDocumented(t *testing.T) {
	t.Parallel()
	_, section, _ := strings.Cut(readFile(t, filepath.Join(repoRoot, "docs", "upstreams.md")), "\n## What a client can tell\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var documented, permitted []string
	for line := range strings.Lines(section) {
		if row, ok := strings.CutPrefix(line, "| **"); ok {
			name, _, _ := strings.Cut(row, "**")
			documented = append(documented, name)
		}
	}
	for _, p := range permittedDifferences() {
		permitted = append(permitted, p.name)
	}
	slices.Sort(documented)
	slices.Sort(permitted)
	wantEqual(t, "the list in the docs", strings.Join(documented, ", "), strings.Join(permitted, ", "))
}

// transcribe runs the clients of both eras at once, each with a server of its own. One that stops early gives no transcript.
func transcribe(t *testing.T, s *subject, capable bool) (direct, proxied map[era]transcript) {
	direct, proxied = map[era]transcript{}, map[era]transcript{}
	var mu sync.Mutex // guards both
	var runs sync.WaitGroup
	run := func(way string, e era, dial func(*testing.T, era) *client, into map[era]transcript) {
		runs.Go(func() {
			t.Run(way+" "+e.String(), func(t *testing.T) {
				c := dial(t, e)
				if capable {
					c.Capabilities = everyCapability(e)
				}
				if way == "proxied" {
					s.awaitLists(c)
				}
				seen := newTranscriber(c, s).run()
				mu.Lock()
				defer mu.Unlock()
				into[e] = seen
			})
		})
	}
	for _, e := range []era{legacy, modern} {
		if cmp.Or(s.only, e) == e {
			run("direct", e, s.direct, direct)
		}
		run("proxied", e, s.proxied, proxied)
	}
	runs.Wait()
	return direct, proxied
}

// difference is one place where two transcripts are not equal.
type difference struct {
	pairing
	// label names the request, and path the place in what came of it, with spaces between the keys.
	label, path string
	// direct and proxied are the values there, or nil. directly and throughProxy are all that came of the request.
	direct, proxied, directly, throughProxy any
}

// compare gives the innermost places where two JSON values differ.
func (p pairing) compare(path []string, direct, proxied any) (found []difference) {
	a, b := members(direct), members(proxied)
	_, isList := direct.([]any)
	if a == nil || b == nil || reflect.TypeOf(direct) != reflect.TypeOf(proxied) || isList && len(a) != len(b) {
		if reflect.DeepEqual(direct, proxied) {
			return nil
		}
		return []difference{{pairing: p, label: path[0], path: strings.Join(path[1:], " "), direct: direct, proxied: proxied}}
	}
	keys := maps.Clone(a)
	maps.Copy(keys, b)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		found = append(found, p.compare(append(slices.Clip(path), key), a[key], b[key])...)
	}
	return found
}

// members gives an object's fields or a list's items, and nil for any other value. A null is kept apart from a missing field.
func members(value any) map[string]any {
	type null struct{}
	found := map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		maps.Copy(found, value)
	case []any:
		for i, item := range value {
			found[strconv.Itoa(i)] = item
		}
	default:
		return nil
	}
	for key, member := range found {
		if member == nil {
			found[key] = null{}
		}
	}
	return found
}
