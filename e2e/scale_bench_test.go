package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

// BenchmarkScaleStart times the real binary from its start to its first answer. idle-MB is the most that it has
// had resident by then.
func BenchmarkScaleStart(b *testing.B) {
	benchmarkStart(b, example(b, "search.yaml"), func(c *client) { c.call("acme/search", searchThree).wantResult(b, threeItems) }, "idle-MB")
}

// BenchmarkScaleLoad is BenchmarkScaleStart for large configs.
func BenchmarkScaleLoad(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		b.Run(fmt.Sprint("routes=", n), func(b *testing.B) {
			benchmarkStart(b, manyRoutes(n), func(c *client) { c.quote(0) }, "peak-MB")
		})
	}
}

func benchmarkStart(b *testing.B, config string, call func(*client), memoryUnit string) {
	dir := folder(b.TempDir())
	dir.write(b, configName, config)
	must(b, watchSources())
	var memory, cpu float64
	for b.Loop() {
		p := startProxy(b, setup{Dir: dir})
		call(p.connect(b, modern))
		b.StopTimer()
		memory, cpu = max(memory, p.peakMemory(b)), cpu+p.cpuTime(b)
		p.terminate()
		p.wait()
		b.StartTimer()
	}
	reportMilliseconds(b)
	b.ReportMetric(cpu/float64(b.N), "cpu-ms/op")
	b.ReportMetric(memory/1e6, memoryUnit)
}

func reportMilliseconds(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(b.N), "ms/op")
}

// BenchmarkScaleCall gives the proxy's CPU time for a call, with few routes and with many. The two take turns, so
// that both meet the same machine, and the calls go to every route of one shape that each has.
func BenchmarkScaleCall(b *testing.B) {
	sizes := []int{1000, 10000}
	var proxies []*proxy
	for _, n := range sizes {
		proxies = append(proxies, startProxy(b, setup{Config: manyRoutes(n)}))
	}
	compare := func(b *testing.B, call func(c *client, first int)) {
		const rounds, callers, each = 20, 8, 125
		spent := make([]float64, len(sizes))
		for b.Loop() {
			for round := range rounds {
				for i, p := range proxies {
					before := p.cpuTime(b)
					inParallel(callers, func(caller int) {
						c := p.dial(b, modern)
						for n := range each {
							call(c, ((round*callers+caller)*each+n)*len(routeShapes)%sizes[i])
						}
					})
					spent[i] += p.cpuTime(b) - before
				}
			}
		}
		b.ReportMetric(0, "ns/op")
		for i, n := range sizes {
			b.ReportMetric(spent[i]*1e3/float64(b.N*rounds*callers*each), fmt.Sprintf("cpu-µs/call@%d", n))
		}
	}
	b.Run("tool", func(b *testing.B) { compare(b, (*client).quote) })
	b.Run("template", func(b *testing.B) { compare(b, (*client).readShelf) })
}

func inParallel(n int, work func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { work(i) })
	}
	group.Wait()
}

// BenchmarkScaleStreams times a reload from the save until the last of 10,000 clients, each on a connection of its
// own, has read that the tools changed. peak-MB is the whole process's.
func BenchmarkScaleStreams(b *testing.B) {
	const open, openers = 10000, 8
	config := func(version int) string { return fmt.Sprintf("tools: {v%d: {respond: x}}", version) }
	for _, e := range []era{modern, legacy} {
		b.Run(e.String(), func(b *testing.B) {
			p := startProxy(b, setup{Config: config(0)})
			streams := make([]stream, open)
			inParallel(openers, func(first int) {
				for i := first; i < open; i += openers {
					streams[i] = p.connect(b, e).listen(`{"toolsListChanged":true}`)
				}
			})
			if b.Failed() {
				b.Fatalf("not every stream opened; is ulimit -n over %d?", open)
			}
			cpu, version := p.cpuTime(b), 0
			for b.Loop() {
				version++
				p.replace(b, configName, config(version))
				for _, s := range streams {
					wantEqual(b, "the notice", s.next(b).Method, "notifications/tools/list_changed")
				}
			}
			reportMilliseconds(b)
			b.ReportMetric((p.cpuTime(b)-cpu)/float64(b.N), "cpu-ms/op")
			b.ReportMetric(p.peakMemory(b)/1e6, "peak-MB")
		})
	}
}

// routeShapes are kinds of route, each under its section. A route's number takes the place of every @, so that no
// two have the same schema or expression.
var routeShapes = [...]struct{ section, text string }{
	{"tools", `
  quote_@:
    description: Price an order of product @
    params:
      count: {type: integer, minimum: 1, maximum: 1@}
      note_@: {type: string, default: none, maxLength: 1@}
    result: {product: integer, total: integer, note: string}
    respond: {product: @, total: "${{ params.count * @ }}", note: "${{ upper(params.note_@) }}"}`},
	{"tools", `
  fetch_@:
    description: Read a record of table @
    params:
      id: {type: string, pattern: "^t@-[a-z0-9]+$"}
      fields: {type: array, items: {enum: [name, price, column_@]}, optional: true}
    cache: 30s
    http: {upstream: shop, path: "/tables/@/${{ params.id }}", query: {fields: "${{ params.fields }}"}}
    respond: ${{ map(filter(response.body.rows, .stock > @), .name) }}`},
	{"methods", `
  acme/order@:
    params:
      type: object
      required: [lines]
      properties:
        address: {$ref: "#/schemas/Address"}
        lines: {type: array, maxItems: 1@, items: {type: object, properties: {sku_@: {type: string}, price: {type: number}}}}
    steps:
      - let: {total: "${{ sum(params.lines, .price) + @ }}"}
      - {if: total > 1@, fail: {code: 422, message: "${{ total }} is over the limit"}}
      - {state: {incr: orders/@}, as: number}
    respond: {number: "${{ number }}", total: "${{ total }}"}`},
	{"prompts", `
  review_@:
    params: {topic_@: string}
    allow: '"team@" in caller.scopes'
    respond: Review ${{ params.topic_@ }} by checklist @.`},
	{"resources", `
  "shop://shelf@/{id}":
    name: shelf_@
    respond: {shelf: @, id: "${{ params.id + '/@' }}"}`},
}

// manyRoutes gives a config of n routes, whose shapes take turns. Its upstream is never called.
func manyRoutes(n int) string {
	sections := map[string][]string{}
	for i := range n {
		shape := routeShapes[i%len(routeShapes)]
		sections[shape.section] = append(sections[shape.section], strings.ReplaceAll(shape.text, "@", fmt.Sprint(i)))
	}
	config := `
upstreams: {shop: {type: http, url: "https://shop.example.com"}}
schemas: {Address: {type: object, properties: {street: {type: string}, zip: {type: string, pattern: "^[0-9]{5}$"}}}}`
	for section, routes := range sections {
		config += "\n" + section + ":" + strings.Join(routes, "")
	}
	return config
}

// quote calls a route of manyRoutes that has the first shape.
func (c *client) quote(route int) {
	c.tool(fmt.Sprint("quote_", route), `{"count":3}`).
		wantResult(c.t, fmt.Sprintf(`{"structuredContent":{"product":%d,"total":%d,"note":"NONE"}}`, route, 3*route))
}

// readShelf reads the resource that ends the turn of shapes which starts at first.
func (c *client) readShelf(first int) {
	route := first + len(routeShapes) - 1
	result := c.call("resources/read", fmt.Sprintf(`{"uri":"shop://shelf%d/a"}`, route)).wantResult(c.t, `{}`).Result
	wantText(c.t, string(result), fmt.Sprintf(`\"a/%d\"`, route))
}
