package rest

import (
	"encoding/json"
	"encoding/xml"
	"runtime"
	"strings"
	"testing"
)

var xmlCases = map[string]string{
	`<a/>`:                                         `{"a":""}`,
	`<a> 007 </a>`:                                 `{"a":" 007 "}`,
	`<a><b>1</b> <c/> <b>2</b></a>`:                `{"a":{"b":["1","2"],"c":""}}`,
	`<a><item>1</item></a>`:                        `{"a":{"item":["1"]}}`,
	`<a k="v">x<![CDATA[<&]]>&#233;</a>`:           `{"a":{"@k":"v","#text":"x<&é"}}`,
	`<p:a xmlns:p="u" xmlns="v"><p:b/></p:a>`:      `{"a":{"b":""}}`,
	`<?xml version="1.0"?><!-- c --><a>&nbsp;</a>`: "{\"a\":\"\u00a0\"}",
	`<a xmlns:i="` + schemaInstance + `"><b i:nil="true"/><c i:type="int">1</c></a>`: `{"a":{"b":null,"c":"1"}}`,
	`<a>Do <b>not</b> delete</a>`: `{"a":{"b":"not","#text":"Do not delete"}}`,
	`<r>
<a><b>x <i>y</i></b>!</a> <c k="v">z</c></r>`: `{"r":{"a":{"b":{"i":"y","#text":"x y"},"#text":"x y!"},"c":{"@k":"v","#text":"z"}}}`,

	strings.Repeat("<a>x", 200) + strings.Repeat("y", 1<<14) + strings.Repeat("</a>", 200): "",
	`<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>`:                                             "",
	`<a><b></a>`:  "",
	`<a>`:         "",
	`<a/><b>`:     "",
	`plain words`: "",
	strings.Repeat("<a>", 300) + strings.Repeat("</a>", 300): "",
}

func TestXMLToJSON(t *testing.T) {
	for document, want := range xmlCases {
		if got, err := xmlToJSON([]byte(document), false, []string{"item"}); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%.80s gave %s, %v; want %s", document, got, err, want)
		}
	}
}

func TestDeepXMLIsCopiedOnce(t *testing.T) {
	document := []byte(strings.Repeat("<a>", maxXMLDepth) + strings.Repeat("x", 1<<20) + strings.Repeat("</a>", maxXMLDepth))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := xmlToJSON(document, false, nil)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 32<<20 {
		t.Errorf("1 MiB took %d MiB: %v", used>>20, err)
	}
}

func FuzzXMLToJSON(f *testing.F) {
	for document := range xmlCases {
		f.Add([]byte(document), false)
	}
	f.Add([]byte("<?xml version='1.0' encoding='latin1'?><a \xe9='1'>\xe9</a>"), false)
	f.Fuzz(func(t *testing.T, document []byte, decoded bool) {
		got, err := xmlToJSON(document, decoded, []string{"item"})
		if err == nil && (got.Kind() != '{' || !got.IsValid() || len(got) > 32*len(document)+2<<20) {
			t.Fatalf("%q gave %s", document, got)
		}
	})
}

// FuzzXMLKeepsText compares what is read from a document with what encoding/xml unmarshals.
func FuzzXMLKeepsText(f *testing.F) {
	f.Add("a &amp; &#233;", " <![CDATA[<]]>x<!-- c -->\r\n")
	f.Fuzz(func(t *testing.T, attribute, text string) {
		document := []byte(`<a k="` + strings.ReplaceAll(attribute, `"`, "") + `"><b>` + text + `</b></a>`)
		var want struct {
			K string `xml:"k,attr"`
			B string `xml:"b"`
		}
		if strings.Count(text, "<") != strings.Count(text, "<![CDATA[")+strings.Count(text, "<!--") || xml.Unmarshal(document, &want) != nil {
			t.Skip()
		}
		var got map[string]map[string]string
		raw, err := xmlToJSON(document, false, nil)
		if err != nil || json.Unmarshal(raw, &got) != nil || got["a"]["@k"] != want.K || got["a"]["b"] != want.B {
			t.Fatalf("%q gave %s, %v; want %q", document, raw, err, want)
		}
	})
}
