package mockapi

import (
	"cmp"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/upstream"
)

// list replies with a page of the things that were made under the path's last parent.
func (c *call) list() (*upstream.HTTPResponse, error) {
	k := c.op.path.holds
	ids, err := c.things.list(k.name, c.scope())
	if err != nil {
		return nil, err
	}
	if ids, err = c.filter(k, ids); err != nil {
		return nil, err
	}
	p := c.requestedPage(len(ids))
	if p.cursor != "" {
		// A cursor is the last thing of a page, and holds its place even if that has been deleted.
		_, after, err := c.findReferred(k, p.cursor)
		if err != nil {
			return nil, err
		}
		at, found := slices.BinarySearch(ids, cmp.Or(after, p.cursor))
		if found {
			at++
		}
		if after == "" && len(p.cursor) != idLength {
			at = len(ids)
		}
		p.start = at
	}
	var shown []*thing
	id, _ := k.referenceKeys()
	for _, stored := range ids[min(p.start, len(ids)):p.end()] {
		t, err := c.things.get(stored)
		if err != nil {
			return nil, err
		}
		if t != nil {
			shown, p.nextCursor = append(shown, t), cmp.Or(text(t.fields[id]), t.ID)
		}
	}
	return c.sendThings(shown, p)
}

func (c *call) sendThings(shown []*thing, p page) (_ *upstream.HTTPResponse, err error) {
	f, entries := c.op.thingSchema(), make([]any, len(shown))
	for i, t := range shown {
		if entries[i], err = c.view(t, f); err != nil {
			return nil, err
		}
	}
	return c.sendPage(entries, p)
}

// listExamples replies with a page of a list that no operation adds to. It is the same list for each page.
func (c *call) listExamples() (*upstream.HTTPResponse, error) {
	seed := fnv.New64a()
	seed.Write([]byte(c.url.Path))
	return c.sendPageOf(asList(c.op.listSchema().example(rand.New(rand.NewPCG(seed.Sum64(), 0)))))
}

// sendPageOf replies with the page of some entries that was asked for. Its cursors are ids or positions.
func (c *call) sendPageOf(entries []any) (*upstream.HTTPResponse, error) {
	p := c.requestedPage(len(entries))
	if p.cursor != "" {
		p.start = len(entries)
		if n, err := strconv.Atoi(strings.TrimPrefix(p.cursor, "at")); err == nil && n >= 0 && strings.HasPrefix(p.cursor, "at") {
			p.start = min(n, len(entries))
		}
		for i, entry := range entries {
			if holdsText(entry, p.cursor) {
				p.start = i + 1
			}
		}
	}
	p.nextCursor = "at" + strconv.Itoa(p.end())
	return c.sendPage(entries[min(p.start, len(entries)):p.end()], p)
}

func (c *call) sendPage(entries []any, p page) (*upstream.HTTPResponse, error) {
	r := c.op.response()
	var body any = append([]any{}, entries...)
	if field := c.op.list.field; field != "" {
		envelope := c.envelope()
		delete(envelope, field)
		p.describe(r.body, envelope, field)
		envelope[field], body = body, envelope
	}
	return c.sendValue(r, body, p.header)
}

// filter keeps the things that the query asks for.
func (c *call) filter(k *kind, ids []string) (kept []string, err error) {
	wanted, words := c.filters(k)
	if len(wanted) == 0 && words == "" {
		return ids, nil
	}
	for _, id := range ids {
		t, err := c.things.get(id)
		if err != nil {
			return nil, err
		} else if t == nil {
			continue
		}
		matches := words == "" || slices.ContainsFunc(keysOf(t.fields), func(name string) bool {
			return isOneOf(name, nameFields+" title body description summary text") && strings.Contains(strings.ToLower(text(t.fields[name])), words)
		})
		for name, values := range wanted {
			v, err := c.expand(t.fields[name], 1)
			if err != nil {
				return nil, err
			}
			matches = matches && slices.ContainsFunc(values, func(value string) bool { return holdsText(v, value) })
		}
		if matches {
			kept = append(kept, id)
		}
	}
	return kept, nil
}

// filters gives the values that the query allows for each field that it names, and the text that it searches for.
func (c *call) filters(k *kind) (wanted map[string][]string, words string) {
	query, names := maps.Clone(c.query), k.schema().names()
	for _, param := range c.op.Query {
		if !query.Has(param.Name) && param.Default != "" && isOneOf(param.Name, "state status") {
			query.Set(param.Name, param.Default)
		}
	}
	wanted = map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		value := query.Get(name)
		field := cmp.Or(firstNamed(names, plain(name)), firstNamed(names, strings.TrimPrefix(plain(name), "filter")))
		switch {
		case value == "" || value == "all" || value == "any" || value == "*" || isPagingParam(name) || isOneOf(name, "sort order direction"):
		case field != "":
			for _, value := range query[name] {
				wanted[field] = append(append(wanted[field], value), strings.Split(value, ",")...)
			}
		case isOneOf(name, "q query search keyword"):
			words = strings.ToLower(value)
		}
	}
	return wanted, words
}

// holdsText reports whether a value is this text, has it as its id or name, or is a list with such an entry.
func holdsText(v any, wanted string) bool {
	switch v := v.(type) {
	case []any:
		return slices.ContainsFunc(v, func(entry any) bool { return holdsText(entry, wanted) })
	case map[string]any:
		return slices.ContainsFunc(keysOf(v), func(name string) bool {
			return isOneOf(name, idFields+" "+nameFields+" "+numberFields) && text(v[name]) == wanted
		})
	}
	return text(v) == wanted
}
