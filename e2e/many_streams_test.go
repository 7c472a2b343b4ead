package e2e

import (
	"fmt"
	"testing"
)

// There are more URIs than the upstream takes on one stream.
func TestEachOfManyStreamsHearsOfItsResource(t *testing.T) {
	t.Parallel()
	const streams, each = 150, 8
	far := startProxy(t, setup{Config: `
resources: {"file:///{name}": {name: file, respond: text}}
methods: {f/touch: {steps: [{notify: {method: notifications/resources/updated, params: {uri: "${{ params.uri }}"}}}], respond: {}}}
`})
	p := startProxy(t, setup{Config: `upstreams: {files: {type: mcp, url: "` + far.URL + `", expose: {resources: ["*"]}}}`})
	c, writer := p.connect(t, modern), far.connect(t, modern)
	uri := func(stream, n int) string { return fmt.Sprintf("file:///%d-%d", stream, n) }
	var open []stream
	for i := range streams {
		var uris []string
		for n := range each {
			uris = append(uris, uri(i, n))
		}
		open = append(open, c.listen(fmt.Sprintf(`{"resourceSubscriptions":%s}`, toJSON(uris))))
	}
	for i, s := range open {
		params := fmt.Sprintf(`{"uri":%q}`, uri(i, i%each))
		writer.call("f/touch", params).wantResult(t, `{}`)
		wantJSON(t, s.next(t).Params, params)
		s.drop()
	}
}
