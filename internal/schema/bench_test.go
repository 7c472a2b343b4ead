package schema

import (
	"fmt"
	"strings"
	"testing"

	"mcpproxy/internal/protocol"
)

const searchParams = `{"query":"string","limit":{"type":"integer","minimum":1,"maximum":%d,"default":10}}`

func BenchmarkCall(b *testing.B) {
	params, result := compile(b, fmt.Sprintf(searchParams, 100)), compile(b, `{"items":{"type":"array","items":{"type":"string"}}}`)
	in, out := map[string]any{"query": "mcp"}, decode(b, `{"items":[`+strings.Repeat(`"mcp",`, 9)+`"mcp"]}`)
	b.Run("fast path", func(b *testing.B) {
		for b.Loop() {
			delete(in, "limit")
			params.CheckParams(in)
			result.CheckResult(out)
		}
	})
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			params.root.validate(in)
			result.root.validate(out)
		}
	})
}

func Benchmark100KB(b *testing.B) {
	const order = `{"id":"0123456789012345678901234567890","count":3}`
	v := decode(b, `{"orders":[`+strings.Repeat(order+",", 2000)+order+`]}`)
	for name, extra := range map[string]string{"fast path": ``, "library": `,"not":{"type":"null"}`} {
		s := compile(b, `{"orders":{"items":{"$ref":"#/schemas/Order"}`+extra+`}}`)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s.CheckParams(v)
			}
		})
	}
}

func BenchmarkFormats(b *testing.B) {
	const event = `{"id":7,"title":"Stand-up","at":"2026-01-05T09:30:00Z","tags":["daily","team"]}`
	s := compile(b, `{"events":{"items":{"properties":{"id":{"type":"integer"},"title":{"type":"string"},`+
		`"at":{"type":"string","format":"date-time"},"tags":{"items":{"type":"string"}}}}}}`)
	for _, count := range []int{1, 1000} {
		v := decode(b, `{"events":[`+strings.Repeat(event+",", count-1)+event+`]}`)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s.CheckParams(v)
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				set := testSet(b)
				for i := range count {
					s, _ := set.Compile(Source{JSON: protocol.Raw(fmt.Sprintf(searchParams, 10+i))})
					s.Published()
				}
			}
		})
	}
}
