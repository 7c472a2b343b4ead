package routes_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

const reading = `
upstreams:
  b: {type: http, url: "${{ env.BACKEND }}", timeout: 1s}
methods:
  t/get: {http: {upstream: b}}
  t/xml: {http: {upstream: b, parse: xml}}
  t/delete: {http: {upstream: b, method: DELETE}}
  t/put: {http: {upstream: b, method: PUT, json: {}}}
`

func TestReplyContent(t *testing.T) {
	const (
		related  = `multipart/related; type="application/xop+xml"; boundary="a,b"`
		root     = "--a,b\r\nContent-Type: application/xop+xml; charset=latin1; type=\"text/xml\"\r\nContent-ID: <root>\r\n\r\n"
		file     = "--a,b\r\nContent-Type: image/png\r\nContent-ID: <f@x>\r\n\r\n\x89PNG\r\n"
		end      = "--a,b--\r\n"
		included = `<xop:Include xmlns:xop="http://www.w3.org/2004/08/xop/include" href="cid:f%40x"/>`
	)
	for _, tc := range []struct{ name, mediaType, body, call, want string }{
		{"mark over charset", "text/plain; charset=iso-8859-1", "\ufeffcafé", "t/get", `{"result":"café"}`},
		{"mark over unknown charset", "application/json; charset=klingon", "\ufeff[\"é\"]", "t/get", `{"result":["é"]}`},
		{"mark over declaration", "text/xml", "\ufeff<?xml version='1.0' encoding='iso-8859-1'?><a>é</a>", "t/get", `{"a":"é"}`},
		{"mixed text", "text/xml", "<a>Do <b>not</b> delete</a>", "t/get", `"#text":"Do not delete"`},
		{"first part", related, root + "<a>caf\xe9</a>\r\n" + end, "t/get", `{"a":"café"}`},
		{"named part", related + `; start="<root>"`, file + root + "<a>1</a>\r\n" + end, "t/xml", `{"a":"1"}`},
		{"attachment", related, root + "<a>" + included + "</a>\r\n" + file + end, "t/get", `{"a":"iVBORw=="}`},
		{"attachment twice", related, root + "<r><a>" + included + "</a><b>" + included + "</b></r>\r\n" + file + end, "t/get", `"b":{"Include":{"@href":"cid:f%40x"}}`},
		{"base64 part", related, "--a,b\r\nContent-Type: text/xml\r\nContent-Transfer-Encoding: BASE64\r\n\r\nPGEv\r\nPg==\r\n" + end, "t/get", `{"a":""}`},
		{"binary root", related, file + end, "t/get", base64.StdEncoding.EncodeToString([]byte(file + end))},
		{"no root", related + "; start=gone", file + end, "t/get", "not valid multipart/related"},
		{"cut short", related, root + "<a/>", "t/get", "not valid multipart/related"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			p := proxyFor(t, reading, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", tc.mediaType)
				_, _ = io.WriteString(w, tc.body)
			})
			wantParts(t, newClient(t, p.url).obey("> "+tc.call), tc.want)
		})
	}
}

func TestEarlierTryMayHaveSucceeded(t *testing.T) {
	const hang = 0
	for _, tc := range []struct {
		call        string
		first, then int
		told        bool
	}{
		{"t/delete", hang, 404, true}, {"t/delete", 504, 410, true}, {"t/put", 502, 412, true},
		{"t/delete", 429, 404, false}, {"t/delete", 404, 404, false}, {"t/get", 504, 404, false},
	} {
		t.Run(fmt.Sprint(tc), func(t *testing.T) {
			t.Parallel()
			var tries atomic.Int32
			p := proxyFor(t, reading, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case tries.Add(1) > 1:
					w.WriteHeader(tc.then)
				case tc.first == hang:
					<-r.Context().Done()
				default:
					w.WriteHeader(tc.first)
				}
			})
			got := newClient(t, p.url).obey("> " + tc.call)
			wantParts(t, got, fmt.Sprint("answered ", tc.then))
			if strings.Contains(got[0], "may have succeeded") != tc.told {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestRawFileKeepsEveryByte(t *testing.T) {
	const config = `
data: {file: '${{ rawFile("PATH") }}'}
upstreams: {b: {type: http, url: "${{ env.BACKEND }}"}}
methods:
  t/direct: {http: {upstream: b, body: '${{ rawFile("PATH") }}'}}
  t/data: {http: {upstream: b, body: '${{ data.file }}'}}
  t/file: {respond: '${{ file("PATH") }}'}
tools:
  listed: {meta: {file: '${{ data.file }}'}, respond: {}}
`
	for _, tc := range []struct{ content, byFile, inJSON string }{
		{"\x89PNG\r\n\x1a\n\xff", "iVBORw0KGgr/", "iVBORw0KGgr/"}, {"\ufeffa,b", "a,b", "\ufeffa,b"},
	} {
		path := filepath.Join(t.TempDir(), "stored")
		must(t, os.WriteFile(path, []byte(tc.content), 0o600))
		p := proxyFor(t, strings.ReplaceAll(config, "PATH", filepath.ToSlash(path)), func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			_, _ = fmt.Fprintf(w, "[%x]", body)
		})
		c := newClient(t, p.url)
		wantParts(t, c.obey("> t/direct"), fmt.Sprintf("[%x]", tc.content))
		wantParts(t, c.obey("> t/data"), fmt.Sprintf("[%x]", tc.content))
		wantParts(t, c.obey("> t/file"), `{"result":"`+tc.byFile+`"}`)
		wantParts(t, c.obey("> tools/list"), `"file":"`+tc.inJSON+`"`)
	}
}
