// Package work is the part of a hand-written server that does not depend on its SDK, so that every peer does the
// same work as the proxy's configs.
package work

import (
	"fmt"
	"strconv"
)

// The input schemas, equal to what the proxy makes of its configs.
const (
	SearchSchema = `{"type":"object","properties":{"query":{"type":"string"},` +
		`"limit":{"type":"integer","minimum":0,"maximum":1000,"default":10}},"required":["query"],"additionalProperties":false}`
	CountSchema = `{"type":"object","properties":{"records":{"type":"array","items":{"type":"object","properties":{` +
		`"id":{"type":"integer"},"name":{"type":"string"},"tags":{"type":"array","items":{"type":"string"}}},` +
		`"required":["id","name","tags"],"additionalProperties":false}}},"required":["records"],"additionalProperties":false}`
	OrderSchema = `{"type":"object","properties":{"id":{"type":"string"}},"required":["id"],"additionalProperties":false}`
)

// SearchArgs are the arguments of a search.
type SearchArgs struct {
	Query string `json:"query"`
	// Limit is 10 when unset.
	Limit *int `json:"limit,omitempty"`
}

// Hits is the result of a search.
type Hits struct {
	Items []string `json:"items"`
}

// Search makes the items "query-0", "query-1" and so on.
func Search(args SearchArgs) Hits {
	limit := 10
	if args.Limit != nil {
		limit = *args.Limit
	}
	items := make([]string, limit)
	for i := range items {
		items[i] = args.Query + "-" + strconv.Itoa(i)
	}
	return Hits{items}
}

// Record is one item of a large argument.
type Record struct {
	ID   int      `json:"id"`
	Name string   `json:"name"`
	Tags []string `json:"tags"`
}

// Count is the result of the tool count.
type Count struct {
	Count int `json:"count"`
}

// Catalogue names the tools of the long list, in order.
func Catalogue() []string {
	names := make([]string, 1000)
	for i := range names {
		names[i] = fmt.Sprintf("search_%04d", i)
	}
	return names
}
