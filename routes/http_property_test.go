package routes_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"mime"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"mcpproxy/internal/app"
	"mcpproxy/internal/protocol"
)

// proxyFor serves a config whose upstream, at env.BACKEND, is the handler.
func proxyFor(t *testing.T, text string, handler http.HandlerFunc) *proxy {
	backend := httptest.NewServer(handler)
	t.Cleanup(backend.Close)
	path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return startProxy(t, app.Source{Files: []string{path}, Environ: []string{"BACKEND=" + backend.URL, "SECRET=" + secret}})
}

// position is a place in a request for the value V. read finds it as a server would, and reports whether all around it
// is as the config wrote it. refusable is true of the values that the place can't carry.
type position struct {
	name, step string
	read       func(r *http.Request, body []byte) (value string, intact bool)
	refusable  func(string) bool
}

var positions = []position{
	{"path", `path: "/a/V/z"`, func(r *http.Request, _ []byte) (string, bool) {
		parts := strings.Split(r.RequestURI, "/")
		value, err := url.PathUnescape(parts[2])
		return value, err == nil && len(parts) == 4 && parts[3] == "z" && r.URL.RawQuery == ""
	}, func(v string) bool { return badSegment(v) || strings.ContainsAny(v, `/\`) }},
	{"segments", `path: "/a/${{ segments(params.v) }}/z"`, func(r *http.Request, _ []byte) (string, bool) {
		value, intact := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/a/"), "/z")
		return value, intact && r.URL.RawQuery == ""
	}, func(v string) bool {
		return badSegment(v) || strings.Contains(v, `\`) || strings.HasPrefix(v, "/") || strings.HasSuffix(v, "/") || strings.Contains(v, "//")
	}},
	{"query", `query: {v: "V", z: 1}`, func(r *http.Request, _ []byte) (string, bool) { return readForm(r.URL.RawQuery) }, never},
	{"form", `form: {v: "V", z: 1}`, func(_ *http.Request, body []byte) (string, bool) { return readForm(string(body)) }, never},
	{"header", `headers: {X-V: "V"}`, func(r *http.Request, _ []byte) (string, bool) {
		return r.Header.Get("X-V"), len(r.Header["X-V"]) == 1 && r.Header["X-Z"] == nil
	}, func(v string) bool { return hasControl(v) || v != strings.Trim(v, " ") }},
	{"cookie", `cookies: {v: "V", z: 1}`, func(r *http.Request, _ []byte) (string, bool) {
		return r.Cookies()[0].Value, len(r.Cookies()) == 2
	}, func(v string) bool {
		return strings.ContainsAny(v, `";\`) || strings.ContainsFunc(v, func(r rune) bool { return r < ' ' || r > '~' })
	}},
	{"json", `json: {v: "V", z: "<V>"}`, func(_ *http.Request, body []byte) (string, bool) {
		var fields map[string]string
		err := json.Unmarshal(body, &fields)
		return fields["v"], err == nil && len(fields) == 2 && fields["z"] == "<"+fields["v"]+">"
	}, never},
	{"multipart", `multipart: {v: "V"}`, func(r *http.Request, _ []byte) (string, bool) { _, text, ok := readPart(r); return text, ok }, never},
	{"file", `multipart: {v: {content: "V"}}`, func(r *http.Request, _ []byte) (string, bool) { _, text, ok := readPart(r); return text, ok }, never},
	{"filename", `multipart: {v: {filename: "V.txt", content: x}}`, func(r *http.Request, _ []byte) (string, bool) {
		name, text, ok := readPart(r)
		return strings.TrimSuffix(name, ".txt"), ok && text == "x"
	}, hasControl},
	{"xml_text", `xml: "<a><v>V</v></a>"`, readXML, notXML},
	{"xml_attribute", `xml: '<a v="V"/>'`, readXML, notXML},
	{"xml_apostrophes", `xml: "<a v='V'/>"`, readXML, notXML},
	{"xml_cdata", `xml: "<a><v><![CDATA[V]]></v></a>"`, readXML, notXML},
	{"toXML_text", `xml: "<a>${{ toXML({v: params.v}) }}</a>"`, readXML, notXML},
	{"toXML_attribute", `xml: "${{ toXML({a: {'@v': params.v}}) }}"`, readXML, notXML},
	{"raw", `body: "V"`, func(_ *http.Request, body []byte) (string, bool) { return string(body), true }, never},
}

func never(string) bool        { return false }
func hasControl(v string) bool { return strings.ContainsFunc(v, unicode.IsControl) }
func notXML(v string) bool     { return strings.ContainsAny(v, "\x00\x1b\uffff") }

func badSegment(v string) bool {
	return v == "" || regexp.MustCompile(`/\.\.?[/;]`).MatchString("/"+v+"/")
}

func readForm(text string) (string, bool) {
	form, err := url.ParseQuery(text)
	return form.Get("v"), err == nil && len(form) == 2 && len(form["v"]) == 1 && len(form["z"]) == 1
}

func readPart(r *http.Request) (filename, content string, only bool) {
	form, err := r.MultipartReader()
	if err != nil {
		return "", "", false
	}
	part, err := form.NextPart()
	if err != nil {
		return "", "", false
	}
	data, _ := io.ReadAll(part)
	_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
	_, err = form.NextPart()
	return disposition["filename"], string(data), errors.Is(err, io.EOF) && disposition["name"] == "v"
}

func readXML(_ *http.Request, body []byte) (string, bool) {
	var a struct {
		Attributes []xml.Attr `xml:",any,attr"`
		Texts      []string   `xml:",any"`
	}
	err := xml.Unmarshal(body, &a)
	for _, attribute := range a.Attributes {
		a.Texts = append(a.Texts, attribute.Value)
	}
	// Most parsers, though not this one, turn a bare tab or line break in an attribute into a space.
	return strings.Join(a.Texts, ""), err == nil && len(a.Texts) == 1 && (a.Attributes == nil || !bytes.ContainsAny(body, "\t\r\n"))
}

// awkward are the pieces that strings are made of. Each is syntax somewhere.
var awkward = append(strings.Split(`a|Z|0|.|..|/|\|%|%2F|%2e%2e|%zz|?|#|&|&z=2|=|+|;|,|:|@|"|'|<|>|</v>|]]>|]]|<![CDATA[|<!--|&amp;|{|}|${{ 1 }}|--|null|1e3|é|日本|😀`, "|"),
	"", " ", "\t", "\n", "\r", "\r\n", "\r\nX-Z: 1", "\x00", "\x1b", "\x7f", "\u0085", "\u00a0", "\u2028", "\ufeff", "\ufffd", "\uffff")

func TestAnyStringArrivesUnchangedOrIsRefused(t *testing.T) {
	values, random := append([]string{strings.Repeat("long & ", 2000) + "x"}, awkward...), rand.New(rand.NewPCG(4, 5))
	for range 150 {
		var v strings.Builder
		for range 2 + random.IntN(5) {
			v.WriteString(awkward[random.IntN(len(awkward))])
			if random.IntN(8) == 0 {
				v.WriteRune(' ' + random.Int32N(0xD000))
			}
		}
		values = append(values, v.String())
	}
	for _, at := range positions {
		t.Run(at.name, func(t *testing.T) {
			t.Parallel()
			arrived := make(chan string, 4)
			step := strings.NewReplacer("X-V", "X-V", "V", "${{ params.v }}").Replace(at.step)
			p := proxyFor(t, "upstreams: {b: {type: http, url: '${{ env.BACKEND }}'}}\nmethods: {t/send: {http: {upstream: b, "+step+"}}}",
				func(_ http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					r.Body = io.NopCloser(bytes.NewReader(body))
					value, intact := at.read(r, body)
					if !intact {
						t.Errorf("a value changed the request around it: %s %q %q", r.RequestURI, r.Header, body)
					}
					arrived <- value
				})
			c := newClient(t, p.url)
			for _, v := range values {
				answer := c.obey(fmt.Sprintf(`> t/send {"v":%s}`, protocol.Quote(v)))[0]
				switch {
				case answer == "{}" && len(arrived) == 1:
					if got := <-arrived; got != v {
						t.Fatalf("%q arrived as %q", v, got)
					}
				case len(arrived) > 0 || !at.refusable(v) || !strings.Contains(answer, `"code":-32602`):
					t.Fatalf("%q made %d requests and got %s", v, len(arrived), answer)
				}
			}
		})
	}
}
