package mockapi

import (
	"cmp"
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
	// Each entry fits already. To check them again all at once would be slow, and could pass maxSteps.
	r, body := c.op.response(), c.pageBody(entries, p)
	if r.body.maker != nil && !c.op.listSchema().hasListRules() && r.body.fits(c.pageBody(entries[:min(len(entries), 1)], p)) {
		return c.sendFitting(r, body, p.header)
	}
	return c.sendValue(r, body, p.header)
}

// listExamples replies with a page of a list that no operation adds to. It is the same list for each page.
func (c *call) listExamples() (*upstream.HTTPResponse, error) {
	return c.sendPageOf(asList(c.op.listSchema().example(randOf(c.url.Path))))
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
	return c.sendValue(c.op.response(), c.pageBody(entries[min(p.start, len(entries)):p.end()], p), p.header)
}

// pageBody gives entries as the reply has them: alone, or in an envelope that describes the page.
func (c *call) pageBody(entries []any, p page) any {
	list, field := append([]any{}, entries...), c.op.list.field
	if field == "" {
		return list
	}
	envelope := c.envelope()
	delete(envelope, field)
	p.describe(c.op.response().body, envelope, field)
	envelope[field] = list
	return envelope
}
