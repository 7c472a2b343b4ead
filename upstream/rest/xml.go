package rest

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
)

const (
	maxXMLDepth  = 256
	smallElement = 1 << 10
	// maxTextCopies bounds how often a large document's text is repeated in the elements around it.
	maxTextCopies  = 8
	schemaInstance = "http://www.w3.org/2001/XMLSchema-instance"
)

var (
	errXMLDepth = fmt.Errorf("XML that is nested more than %d levels deep", maxXMLDepth)
	errXMLMixed = errors.New("XML that mixes text and elements at too many levels")
)

var version11 = regexp.MustCompile(`^<\?xml\s+version\s*=\s*["']1\.1["']`)

// element is an XML element or attribute, with each name inside it where it first came.
type element struct {
	names    []string
	children map[string][]*element
	// text is all the text inside it, in order. An element that holds only other elements and space has none.
	text []byte
	// hasText means that some text other than space stands directly in it, and hasElements that an element does.
	hasText, hasElements bool
	// json, once set, stands for all of the above.
	json protocol.Raw
	// start is its offset in the document, and textStart that of its text in all the document's text.
	start     int64
	textStart int
}

func (e *element) add(name string, child *element) {
	if e.children == nil {
		e.children = map[string][]*element{}
	}
	if e.children[name] == nil {
		e.names = append(e.names, name)
	}
	e.children[name] = append(e.children[name], child)
}

func (e *element) appendJSON(dst []byte, asList []string) []byte {
	switch {
	case e.json != nil:
		return append(dst, e.json...)
	case e.names == nil:
		return protocol.AppendString(dst, e.text)
	}
	dst = append(dst, '{')
	for _, name := range e.names {
		children := e.children[name]
		dst = protocol.AppendKey(dst, name)
		if len(children) == 1 && !slices.Contains(asList, name) {
			dst = children[0].appendJSON(dst, asList)
			continue
		}
		dst = append(dst, '[')
		for _, child := range children {
			dst = append(child.appendJSON(dst, asList), ',')
		}
		dst[len(dst)-1] = ']'
	}
	if text := bytes.TrimSpace(e.text); len(text) > 0 {
		dst = protocol.AppendString(protocol.AppendKey(dst, "#text"), text)
	}
	return append(dst, '}')
}

func startElement(start xml.StartElement, offset int64, textOffset int) *element {
	e := &element{start: offset, textStart: textOffset}
	for _, attr := range start.Attr {
		switch {
		case attr.Name.Space == "xmlns" || attr.Name == xml.Name{Local: "xmlns"}:
		case attr.Name.Space == schemaInstance:
			// xsi:type and its like describe the encoding, and would turn each plain value into a map.
			if attr.Name.Local == "nil" && (attr.Value == "true" || attr.Value == "1") {
				e.json = protocol.Raw("null")
			}
		default:
			e.add("@"+attr.Name.Local, &element{text: []byte(attr.Value)})
		}
	}
	return e
}

// xmlWorkingBytes is about what xmlToJSON holds beside its result: the text, the JSON of small elements, and the tree.
func xmlWorkingBytes(data []byte) int {
	const elementBytes = 160
	return 2*len(data) + elementBytes*(bytes.Count(data, []byte("</"))+bytes.Count(data, []byte("/>")))
}

// xmlToJSON gives a document's elements by local name, from the root down. Entities that it declares are refused.
// Decoded means that data is already UTF-8, whatever its declaration says.
func xmlToJSON(data []byte, decoded bool, asList []string) (protocol.Raw, error) {
	var source io.Reader = bytes.NewReader(data)
	// encoding/xml refuses version 1.1, which differs only in the control characters that it allows.
	if head := version11.Find(data); head != nil {
		source = io.MultiReader(strings.NewReader(`<?xml version="1.0"`), bytes.NewReader(data[len(head):]))
	}
	decoder := xml.NewDecoder(source)
	decoder.Entity = xml.HTMLEntity
	decoder.CharsetReader = func(label string, in io.Reader) (io.Reader, error) {
		if decoded {
			return in, nil
		}
		from, err := encodingOf(label)
		if err != nil {
			return nil, err
		}
		return from.NewDecoder().Reader(in), nil
	}
	open := []*element{{}}
	var allText []byte
	textLeft := maxTextCopies*len(data) + 1<<20
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && open[0].names != nil {
			return open[0].appendJSON(make([]byte, 0, len(data)), asList), nil
		}
		if err != nil {
			return nil, err
		}
		switch current := open[len(open)-1]; token := token.(type) {
		case xml.StartElement:
			current.hasElements = true
			if open = append(open, startElement(token, decoder.InputOffset(), len(allText))); len(open) > 1+maxXMLDepth {
				return nil, errXMLDepth
			}
		case xml.CharData:
			allText = append(allText, token...)
			current.hasText = current.hasText || len(bytes.TrimSpace(token)) > 0
		case xml.EndElement:
			if current.hasText || !current.hasElements {
				current.text = allText[current.textStart:]
			}
			if textLeft -= len(current.text); textLeft < 0 {
				return nil, errXMLMixed
			}
			// A small element takes far less memory as JSON; a large one would be copied again at each level.
			if size := decoder.InputOffset() - current.start; size < smallElement && current.names != nil {
				*current = element{json: current.appendJSON(make([]byte, 0, size+16), asList)}
			}
			open = open[:len(open)-1]
			open[len(open)-1].add(token.Name.Local, current)
		}
	}
}
