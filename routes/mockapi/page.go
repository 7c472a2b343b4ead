package mockapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/config"
)

// The plain names of the query parameters that choose a page.
const (
	numberParams = "page pagenumber pagenum pageno pageindex"
	sizeParams   = "limit perpage pagesize pagelimit pagelen maxresults maxitems maxrecords count size top take"
	offsetParams = "offset pageoffset skip start startat startindex"
	cursorParams = "cursor pagecursor pagetoken nextpagetoken nexttoken nextcursor continuationtoken skiptoken marker startcursor after pageafter startingafter afterid sinceid"
)

// usualPageSize is for numbered pages whose size neither the request nor the document gives.
const usualPageSize = 30

func isPagingParam(name string) bool {
	return isOneOf(name, numberParams) || isOneOf(name, sizeParams) || isOneOf(name, offsetParams) || isOneOf(name, cursorParams)
}

// pagingParams gives the operation's parameters that choose a page. A search by POST has them in its body.
func (op *operation) pagingParams() []*config.Shape {
	params := slices.Clone(op.Query)
	if op.Body != nil && op.Method == http.MethodPost && !op.path.creates {
		params = append(params, op.Body.Fields...)
	}
	return slices.DeleteFunc(params, func(p *config.Shape) bool { return !isPagingParam(p.Name) })
}

func (op *operation) isPaged() bool { return len(op.pagingParams()) > 0 }

// pagingValues gives the query, with the fields of the body that choose a page.
func (c *call) pagingValues() url.Values {
	values := maps.Clone(c.query)
	body, _ := c.sentBody() // one that can't be read chooses none
	fields, _ := body.(map[string]any)
	for _, param := range c.op.pagingParams() {
		if v := fields[param.Name]; v != nil {
			values.Set(param.Name, text(v))
		}
	}
	return values
}

// page is the part of a list that one reply has.
type page struct {
	start, size, total int
	// cursor is the request's, and nextCursor the one for the page after this.
	cursor, nextCursor string
	// firstNumber is that of the first page: 0 or 1.
	firstNumber int
	// param is the parameter that a link changes, or "" if the operation has none. URL is the request's.
	param string
	url   *url.URL
}

func wholePage(total int) page { return page{size: max(total, 1), total: total, firstNumber: 1} }

// requestedPage reads the request. If that has a cursor, the caller must set start.
func (c *call) requestedPage(total int) page {
	p := wholePage(total)
	p.url = c.url
	var sent, declared []string
	query, given := url.Values{}, c.pagingValues()
	for _, param := range c.op.pagingParams() {
		declared = append(declared, param.Name)
		query.Set(param.Name, param.Default)
		if isOneOf(param.Name, numberParams) && cmp.Or(param.Default, param.Minimum) == "0" {
			p.firstNumber = 0
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		sent, query[name] = append(sent, name), given[name]
	}
	number := func(params string) (int, bool) {
		n, err := strconv.ParseInt(query.Get(cmp.Or(firstNamed(sent, params), firstNamed(declared, params))), 10, 32)
		return int(max(n, 0)), err == nil || errors.Is(err, strconv.ErrRange)
	}
	p.param = cmp.Or(firstNamed(sent, cursorParams+" "+offsetParams+" "+numberParams), firstNamed(declared, numberParams+" "+offsetParams+" "+cursorParams))
	if n, _ := number(sizeParams); n > 0 {
		p.size = n
	} else if isOneOf(p.param, numberParams) {
		p.size = usualPageSize
	}
	p.cursor = given.Get(firstNamed(sent, cursorParams))
	if n, ok := number(numberParams); ok && isOneOf(p.param, numberParams) {
		p.start = int(min(int64(max(n-p.firstNumber, 0))*int64(p.size), math.MaxInt32))
	} else if isOneOf(p.param, numberParams) {
		p.cursor = cmp.Or(p.cursor, given.Get(p.param)) // some services call a cursor a page
	} else {
		p.start, _ = number(offsetParams)
	}
	return p
}

func (p page) end() int { return min(p.start+p.size, p.total) }

func (p page) hasMore() bool { return p.end() < p.total }

func (p page) number(start int) int { return start/p.size + p.firstNumber }

func (p page) lastStart() int { return max(p.total-1, 0) / p.size * p.size }

// position gives the value of param for the page at start, or nil if there is none.
func (p page) position(start int) any {
	switch {
	case start < 0 || start > 0 && start >= p.total || p.param == "":
		return nil
	case isOneOf(p.param, numberParams):
		return p.number(start)
	case isOneOf(p.param, offsetParams):
		return start
	case start == 0:
		return ""
	case start == p.end():
		return p.nextCursor
	}
	return nil
}

// link gives the URL of the page at start, or nil if there is none.
func (p page) link(start int) any {
	position := p.position(start)
	if position == nil {
		return nil
	}
	address, query := *p.url, p.url.Query()
	if query.Set(p.param, text(position)); position == "" {
		query.Del(p.param)
	}
	address.RawQuery = query.Encode()
	return address.String()
}

// starts gives where the next and the previous page start, or -1.
func (p page) starts() (next, previous int) {
	next, previous = -1, -1
	if p.hasMore() {
		next = p.end()
	}
	if p.start > 0 {
		previous = max(p.start-p.size, 0)
	}
	return next, previous
}

// fact gives the values that a field or a header of this name could truly have, the likeliest first, and false if the
// name is not about paging. Nil stands for no value.
func (p page) fact(name string) ([]any, bool) {
	next, previous := p.starts()
	var cursor, nextNumber, previousNumber any
	if next >= 0 {
		cursor, nextNumber = p.nextCursor, p.number(next)
	}
	if previous >= 0 {
		previousNumber = p.number(previous)
	}
	for _, f := range [...]struct {
		names  string
		values []any
	}{
		{"total totalcount totalitems totalresults totalentries totalrecords totalelements totalsize itemcount count results", []any{p.total}},
		{"totalpages pagecount pages numpages", []any{p.lastStart()/p.size + 1}},
		{"hasmore more hasnext hasnextpage moreresults istruncated", []any{p.hasMore()}},
		{"islast islastpage", []any{!p.hasMore()}},
		{"incompleteresults", []any{false}},
		{"page currentpage pagenumber", []any{p.number(p.start)}},
		{"limit perpage pagesize pagelen maxresults", []any{p.size}},
		{"offset start startat startindex skip", []any{p.start}},
		{"nextcursor cursornext cursor endcursor after nextpagetoken nexttoken continuationtoken nextmarker", []any{cursor}},
		{"nextoffset", []any{p.position(next)}},
		{"nextpage", []any{p.position(next), nextNumber, p.link(next)}},
		{"previouspage prevpage", []any{p.position(previous), previousNumber, p.link(previous)}},
		{"next nexturl nextlink nextpageurl nextpageuri odatanextlink", []any{p.link(next), p.position(next)}},
		{"previous prev previousurl previouspageurl previouspageuri", []any{p.link(previous), p.position(previous)}},
		{"prevcursor previouscursor cursorprev before", []any{nil}},
		{"last lastpage", []any{!p.hasMore(), p.number(p.lastStart()), p.link(p.lastStart())}},
	} {
		if isOneOf(name, f.names) {
			return f.values, true
		}
	}
	return nil, false
}

// describe makes the fields of an envelope true, and those of the objects in it. It leaves the list's own field alone.
func (p page) describe(f valueSchema, fields map[string]any, list string) {
	for _, name := range f.names() {
		if name == list {
			continue
		}
		inner, isObject := fields[name].(map[string]any)
		values, known := p.fact(name)
		if known && values[0] != nil {
			values = append(values, text(values[0]))
		}
		switch {
		case known && values[0] == nil:
			if !f.unset(fields, name) {
				f.setFirst(fields, name, "", 0, false)
			}
		case known && f.setFirst(fields, name, values...):
		case known && isObject && inner["href"] != nil:
			inner["href"] = values[0]
		case isObject:
			p.describe(f.field(name), inner, "")
		}
	}
}

// header gives the true value of a header, which may be nil, and false if it is not about paging.
func (p page) header(name string) (any, bool) {
	name = plain(name)
	if name == "link" && p.param != "" {
		next, previous := p.starts()
		var links []string
		for i, start := range []int{next, previous, 0, p.lastStart()} {
			if link := p.link(start); link != nil {
				links = append(links, fmt.Sprintf("<%s>; rel=%q", link, [...]string{"next", "prev", "first", "last"}[i]))
			}
		}
		return strings.Join(links, ", "), true
	}
	values, known := p.fact(strings.TrimPrefix(strings.TrimPrefix(name, "x"), "pagination"))
	if !known {
		return nil, false
	}
	return values[0], true
}
