package config

import "mcpproxy/config/node"

// HTTPStep calls an HTTP upstream.
type HTTPStep struct {
	Origin
	Upstream   string          `key:"upstream" required:"true" doc:"The upstream's name."`
	Method     string          `key:"method" doc:"Default: GET, or POST when there is a body."`
	BasePath   string          `key:"base_path" doc:"Takes the place of the path of the upstream's url, for this step."`
	Path       *node.Node      `key:"path" is:"template" doc:"Added to the upstream's url. Each value is one escaped segment."`
	URL        *node.Node      `key:"url" is:"template" doc:"In place of path: a link that the upstream gave, which must lie under its url."`
	Query      *node.Node      `key:"query" is:"template" doc:"Query parameters. A list repeats its key and null is left out."`
	Headers    Map[*node.Node] `key:"headers" is:"template" doc:"Request headers."`
	Cookies    *node.Node      `key:"cookies" is:"template" doc:"Cookies, by name."`
	JSON       *node.Node      `key:"json" is:"template" doc:"A JSON body."`
	Form       *node.Node      `key:"form" is:"template" doc:"A URL-encoded form body, written as query is."`
	Multipart  *node.Node      `key:"multipart" is:"template" doc:"A multipart form body. A file is {filename, content_type, base64} or {filename, content}."`
	XML        *node.Node      `key:"xml" is:"template" doc:"An XML body, as text in which each value is escaped."`
	Body       *node.Node      `key:"body" is:"template" doc:"A body that is sent as it is: text, bytes or {base64: TEXT}."`
	Operation  string          `key:"operation" doc:"An operation of the upstream's OpenAPI document, in place of method, path and body."`
	Params     *node.Node      `key:"params" is:"template" doc:"With operation: its params. Default: the route's own."`
	Fixed      Map[*node.Node] `key:"fixed" is:"template" doc:"With operation: params that are pinned, and taken out of the published schema."`
	OKStatus   []int           `key:"ok_status" doc:"Statuses beside 2xx that are no failure."`
	Idempotent bool            `key:"idempotent" doc:"Whether the request is safe to repeat. Default: as its method says."`
	Parse      string          `key:"parse" enum:"json,xml,text,bytes" doc:"How to read the reply. Default: as its Content-Type says."`
	AsList     []string        `key:"as_list" doc:"XML elements that are lists even when there is only one."`
}

func (s *HTTPStep) check(c *checker) {
	c.atMostOne("a request goes to one place", "path", "url", "operation")
	c.atMostOne("a request has one body, and an operation brings its own", "json", "form", "multipart", "xml", "body", "operation")
	c.atMostOne("base_path goes only with path", "base_path", "url", "operation")
	c.atMostOne("an operation brings its own method", "method", "operation")
	for _, key := range []string{"params", "fixed"} {
		if c.given(key) && s.Operation == "" {
			c.invalid(key, "to send values, use query, json or form", "goes only with operation")
		}
	}
	for _, status := range s.OKStatus {
		if status < 100 || status > 599 {
			c.invalid("ok_status", "", "has %d, which is not an HTTP status", status)
		}
	}
}
