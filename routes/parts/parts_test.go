package parts_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"go.uber.org/zap"

	"mcpproxy/internal/app"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/parts"
	"mcpproxy/upstream"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t testing.TB, config string) *routes.Table {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
	must(t, os.WriteFile(path, []byte(config), 0o600))
	loaded := app.Load(app.Source{Files: []string{path}})
	must(t, loaded.Err())
	memory := store.NewMemory(time.Now)
	t.Cleanup(func() { _ = memory.Close() })
	return loaded.Plan.Bind(routes.Deps{Services: engine.Services{
		Upstreams: &upstream.Set{}, Store: memory, Clock: engine.RealClock{}, Logger: zap.NewNop(), Masker: &mask.Masker{},
	}})
}

func call(t testing.TB, table *routes.Table, tool string, params map[string]any) routes.Result {
	t.Helper()
	fields, err := protocol.ObjectOf(params, nil)
	must(t, err)
	got, problem := table.Serve(t.Context(), table.Request(protocol.Tool, tool, fields))
	if problem != nil || got.Failure != nil {
		t.Fatalf("%s: %v %v", tool, problem, got.Failure)
	}
	return got
}

// readAll calls the tool "echo", and follows its cursors.
func readAll(t testing.TB, table *routes.Table, value any, limit int) (all []routes.Result) {
	for got := call(t, table, "echo", map[string]any{"v": value}); ; {
		all = append(all, got)
		// The edge adds about a hundred bytes.
		if size := len(protocol.JoinMeta(got.Fields, got.Meta).Raw()); size > limit-200 {
			t.Fatalf("part %d takes %d bytes of %d", len(all), size, limit)
		}
		cursor := got.Meta.Object(parts.MetaKey).Text("cursor")
		if cursor == "" {
			return all
		}
		got = call(t, table, parts.ReadTool, map[string]any{"cursor": cursor})
	}
}

// join adds a part to those before it, as the docs say to.
func join(t *testing.T, before, next any, path []string) any {
	switch before := before.(type) {
	case string:
		return before + next.(string)
	case []any:
		if len(path) == 0 {
			return append(before, next.([]any)...)
		}
		before[len(before)-1] = join(t, before[len(before)-1], next.([]any)[0], path[1:])
	case map[string]any:
		for name, v := range next.(map[string]any) {
			switch had, repeated := before[name]; {
			case len(path) > 0 && name == strings.NewReplacer("~1", "/", "~0", "~").Replace(path[0]):
				before[name] = join(t, had, v, path[1:])
			case !repeated:
				before[name] = v
			case !reflect.DeepEqual(had, v):
				t.Fatalf("the field %q has changed from one part to the next", name)
			}
		}
	}
	return before
}

func joinAll(t *testing.T, all []routes.Result, valueOf func(routes.Result) protocol.Raw) (whole any) {
	for i, got := range all {
		v, err := protocol.Decode(valueOf(got))
		must(t, err)
		if i == 0 {
			whole = v
		} else {
			whole = join(t, whole, v, strings.Split(got.Meta.Object(parts.MetaKey).Text("continues"), "/")[1:])
		}
	}
	return whole
}

func randomText(rng *rand.Rand, size int) string {
	letters := []string{"a", "b", " ", "\n", `"`, `\`, "é", "日", "🙂", "\x01", "<"}[:1+rng.IntN(11)]
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(letters[rng.IntN(len(letters))])
	}
	return text.String()
}

// randomValue gives one of about this size: wide or deep, and with even or very uneven parts.
func randomValue(rng *rand.Rand, size, depth int) any {
	if size < 8 {
		return []any{nil, true, rng.IntN(1000), 1.5, "x", []any{}, map[string]any{}}[rng.IntN(7)]
	}
	if depth == 0 || rng.IntN(5) == 0 {
		return randomText(rng, size)
	}
	items, fields := []any{}, map[string]any{}
	count := 1 + rng.IntN([]int{2, 6, min(size/8, 300)}[rng.IntN(3)])
	for i := range count {
		share := size / count
		if rng.IntN(2) == 0 {
			share = rng.IntN(share/10 + 1)
		}
		items = append(items, randomValue(rng, share, depth-1))
		fields[fmt.Sprint([]string{"f", "a/~", "é"}[rng.IntN(3)], i)] = items[i]
	}
	return []any{items, fields}[rng.IntN(2)]
}

// strictSchema gives one that any change to the size of a value's part breaks, for its first few levels.
func strictSchema(v any, depth int) map[string]any {
	switch v := v.(type) {
	case string:
		return map[string]any{"type": "string", "minLength": utf8.RuneCountInString(v)}
	case []any:
		s := map[string]any{"type": "array", "minItems": len(v)}
		if len(v) > 0 && len(v) < 7 && depth > 0 {
			var choices []any
			for _, item := range v {
				choices = append(choices, strictSchema(item, depth-1))
			}
			s["items"] = map[string]any{"anyOf": choices}
		}
		return s
	case map[string]any:
		s, properties := map[string]any{"type": "object", "minProperties": len(v)}, map[string]any{}
		if len(v) < 7 && depth > 0 {
			for name, field := range v {
				properties[name] = strictSchema(field, depth-1)
			}
			s["properties"], s["required"], s["additionalProperties"] = properties, protocol.Items(slices.Sorted(maps.Keys(v))), false
		}
		return s
	}
	return map[string]any{"const": v}
}

func publishedOutput(t *testing.T, table *routes.Table) *schema.Schema {
	entry, err := protocol.ParseObject(table.Listings()[0].Entry)
	must(t, err)
	output, err := schema.CompilePublished(entry.Get("outputSchema"))
	must(t, err)
	return output
}

func wantFit(t *testing.T, output *schema.Schema, got routes.Result) {
	t.Helper()
	v, err := protocol.Decode(got.Fields.Get("structuredContent"))
	must(t, err)
	if violations := output.Validate(v); len(violations) > 0 {
		t.Fatalf("a result breaks the published schema: %s", schema.Summary(violations))
	}
}

func echoWith(t *testing.T, value any, setting string) *routes.Table {
	strict := strictSchema(value, 3)
	strict["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	rules, err := protocol.Marshal(strict)
	must(t, err)
	return serve(t, fmt.Sprintf(`tools: {echo: {%s, result: %s, respond: "${{ params.v }}"}}`, setting, rules))
}

func TestPartsAddUpAndFitThePublishedSchema(t *testing.T) {
	cut := 0
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 15))
			value, limit := randomValue(rng, 1+rng.IntN(120_000), 1+rng.IntN(6)), parts.SmallestLimit+rng.IntN(12_000)
			table := echoWith(t, value, fmt.Sprint("max_result: ", limit))
			all, output := readAll(t, table, value, limit), publishedOutput(t, table)
			for _, got := range all {
				wantFit(t, output, got)
			}
			if _, isObject := value.(map[string]any); !isObject {
				value = map[string]any{"result": value}
			}
			if whole := joinAll(t, all, func(got routes.Result) protocol.Raw { return got.Fields.Get("structuredContent") }); !reflect.DeepEqual(whole, value) {
				t.Errorf("%d parts do not add up to the whole", len(all))
			}
			cut += min(len(all)-1, 1)
		})
	}
	if cut < 100 {
		t.Errorf("only %d results were cut", cut)
	}
}

func TestBlocksAddUp(t *testing.T) {
	table := serve(t, `tools: {echo: {max_result: 4KiB, respond_raw: {content: "${{ params.v }}"}}}`)
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 15))
		var blocks []any
		for range 1 + rng.IntN(5) {
			text := randomText(rng, rng.IntN(9000))
			blocks = append(blocks, []any{
				map[string]any{"type": "text", "text": text},
				map[string]any{"type": "resource", "resource": map[string]any{"uri": "a:b", "blob": base64.StdEncoding.EncodeToString([]byte(text))}},
			}[rng.IntN(2)])
		}
		all := readAll(t, table, blocks, 4096)
		whole := joinAll(t, all, func(got routes.Result) protocol.Raw {
			own := got.Fields.List("content")
			for _, raw := range own {
				block, _ := protocol.ParseObject(raw)
				_, err := base64.StdEncoding.DecodeString(block.Object("resource").Text("blob"))
				must(t, err)
			}
			return protocol.List(own[:len(own)-min(len(all)-1, 1)]) // less the note
		})
		if !reflect.DeepEqual(whole, blocks) {
			t.Fatalf("seed %d: %d parts do not add up to the whole", seed, len(all))
		}
	}
}

// randomPath gives one that the value has, or "" if it has no fields.
func randomPath(rng *rand.Rand, v any) string {
	switch v := v.(type) {
	case []any:
		if len(v) > 0 {
			return randomPath(rng, v[rng.IntN(len(v))])
		}
	case map[string]any:
		if len(v) > 0 {
			name := slices.Sorted(maps.Keys(v))[rng.IntN(len(v))]
			return strings.TrimSuffix(name+"."+randomPath(rng, v[name]), ".")
		}
	}
	return ""
}

func TestPickedResultsFitThePublishedSchema(t *testing.T) {
	picked := 0
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 15))
		value := randomValue(rng, 400, 4)
		paths := slices.DeleteFunc([]string{randomPath(rng, value), randomPath(rng, value)}, func(path string) bool { return path == "" })
		if len(paths) > 0 {
			table := echoWith(t, value, "pick: "+string(protocol.QuoteAll(paths)))
			wantFit(t, publishedOutput(t, table), call(t, table, "echo", map[string]any{"v": value}))
			picked++
		}
	}
	if picked < 100 {
		t.Errorf("only %d results were picked from", picked)
	}
}

// BenchmarkCut times a call whose list of issues is cut into parts of 40 KiB.
func BenchmarkCut(b *testing.B) {
	for _, megabytes := range []int{1, 10} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			table := serve(b, `tools: {echo: {max_result: 40KiB, respond: "${{ params.v }}"}}`)
			item := map[string]any{"title": strings.Repeat("words ", 70), "user": map[string]any{"login": "someone", "id": 7}, "labels": []any{"bug", "urgent"}}
			params := map[string]any{"v": map[string]any{"total": 1, "items": slices.Repeat([]any{item}, megabytes*2000)}}
			for b.Loop() {
				call(b, table, "echo", params)
			}
		})
	}
}

func TestADeepThreadAddsUp(t *testing.T) {
	table := serve(t, `tools: {echo: {max_result: 4KiB, respond: "${{ params.v }}"}}`)
	thread := map[string]any{}
	for id := range 60 {
		thread = map[string]any{"id": id, "body": strings.Repeat("words ", 20), "replies": []any{thread}}
	}
	whole := joinAll(t, readAll(t, table, thread, 4096), func(got routes.Result) protocol.Raw { return got.Fields.Get("structuredContent") })
	if !reflect.DeepEqual(whole, any(thread)) {
		t.Error("the parts do not add up to the whole")
	}
}

// Trying each level in two ways would never end.
func TestADeepValueThatCannotBeCutIsRefused(t *testing.T) {
	table := serve(t, `tools: {echo: {max_result: 4KiB, respond: "${{ params.v }}"}}`)
	value := map[string]any{strings.Repeat("k", 3000): 1}
	for range 50 {
		value = map[string]any{"a": value, "b": 1}
	}
	fields, err := protocol.ObjectOf(map[string]any{"v": value}, nil)
	must(t, err)
	if got, _ := table.Serve(t.Context(), table.Request(protocol.Tool, "echo", fields)); got.Failure == nil || !strings.Contains(got.Failure.Message, "can't be cut") {
		t.Errorf("got %v", got.Failure)
	}
}

func TestMetaIsNeverCut(t *testing.T) {
	table := serve(t, `tools: {echo: {max_result: 4KiB, respond_raw: "${{ params.v }}"}}`)
	meta := func(size int) any { return map[string]any{"com.example/data": strings.Repeat("m", size)} }
	text := func(size int, meta any) []any {
		return []any{map[string]any{"type": "text", "text": strings.Repeat("t", size), "_meta": meta}}
	}
	for _, whole := range []map[string]any{
		{"content": text(5000, meta(2000))}, {"content": text(5000, meta(5000))}, {"content": text(2, meta(1)), "_meta": meta(5000)},
	} {
		first := call(t, table, "echo", map[string]any{"v": whole})
		block, err := protocol.ParseObject(first.Fields.List("content")[0])
		must(t, err)
		if block.Text("type") != "text" || block.Text("text") == "" || block.Get("_meta") == nil || (whole["_meta"] != nil) != (first.Meta.Get("com.example/data") != nil) {
			t.Errorf("got %.200s", first.Fields.Raw())
		}
	}
}

func TestSmallFieldsComeFirst(t *testing.T) {
	table := serve(t, `tools: {echo: {max_result: 4KiB, respond: {a: "${{ 1..1500 }}", b: "${{ 1..1500 }}", status: ok}}}`)
	if first := call(t, table, "echo", map[string]any{}); first.Fields.Object("structuredContent").Text("status") != "ok" {
		t.Errorf("got %.200s", first.Fields.Raw())
	}
}
