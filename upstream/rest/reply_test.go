package rest

import (
	"net/http"
	"reflect"
	"testing"
	"unicode/utf8"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

func TestParseBody(t *testing.T) {
	for _, c := range []struct {
		contentType, as, body string
		want                  any
		bad                   bool
	}{
		{contentType: "application/json"},
		{contentType: "application/json", body: " \n"},
		{contentType: "application/problem+json; charset=UTF-8", body: "\uFEFF[1234567890123456789012]\n", want: []any{protocol.Number("1234567890123456789012")}},
		{contentType: "Application/JSON", body: "\"a\xffb\"", want: "a\uFFFDb"},
		{contentType: "application/json", body: `{"a":`, bad: true},
		{contentType: "application/json", body: `{} {}`, bad: true},
		{contentType: "text/html", as: "json", body: `7`, want: 7},
		{contentType: "application/json", as: "text", body: `7`, want: "7"},
		{contentType: `text/plain; charset="ISO-8859-1"`, body: "caf\xe9", want: "café"},
		{contentType: "text/plain; charset=nonsense", body: "x", bad: true},
		{contentType: "image/png", body: "\x89PNG", want: []byte("\x89PNG")},
		{contentType: "text/plain", as: "bytes", body: "\xff", want: []byte("\xff")},
	} {
		body, err := Parse(t.Context(), &upstream.HTTPResponse{Header: http.Header{"Content-Type": {c.contentType}}, Body: []byte(c.body)}, c.as)
		got, _ := body.Value()
		if (err != nil) != c.bad || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v: got %#v, %v", c, got, err)
		}
	}
}

func FuzzParseBody(f *testing.F) {
	f.Add("application/json", []byte(`{"a":"\ud83d","a":1}`))
	f.Add("text/plain; charset=utf-16", []byte("\xff\xfea\x00"))
	f.Fuzz(func(t *testing.T, contentType string, data []byte) {
		body, err := Parse(t.Context(), &upstream.HTTPResponse{Header: http.Header{"Content-Type": {contentType}}, Body: data}, "")
		if err != nil {
			return
		}
		if _, err := body.Value(); err != nil || body.Kind != upstream.Bytes && !utf8.Valid(body.Data) {
			t.Errorf("accepted %q: %v", body.Data, err)
		}
	})
}
