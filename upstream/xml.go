package upstream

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
	maxXMLDepth    = 256
	schemaInstance = "http://www.w3.org/2001/XMLSchema-instance"
)

var version11 = regexp.MustCompile(`^<\?xml\s+version\s*=\s*["']1\.1["']`)

// element gathers an XML element's content as JSON, with each name where it first came.
type element struct {
	names    []string
	children map[string][]protocol.Raw
	text     []byte
	null     bool
}

func (e *element) add(name string, value protocol.Raw) {
	if e.children == nil {
		e.children = map[string][]protocol.Raw{}
	}
	if e.children[name] == nil {
		e.names = append(e.names, name)
	}
	e.children[name] = append(e.children[name], value)
}

func (e *element) json(asList []string) protocol.Raw {
	switch {
	case e.null:
		return protocol.Raw("null")
	case e.names == nil:
		return protocol.AppendString(nil, e.text)
	}
	object := make(protocol.Object, 0, len(e.names)+1)
	for _, name := range e.names {
		values := e.children[name]
		member := protocol.Member{Name: name, Value: values[0]}
		if len(values) > 1 || slices.Contains(asList, name) {
			member.Value = protocol.List(values)
		}
		object = append(object, member)
	}
	if text := bytes.TrimSpace(e.text); len(text) > 0 {
		object = append(object, protocol.Member{Name: "#text", Value: protocol.AppendString(nil, text)})
	}
	return object.Raw()
}

func startElement(start xml.StartElement) *element {
	e := &element{}
	for _, attr := range start.Attr {
		switch {
		case attr.Name.Space == "xmlns" || attr.Name == xml.Name{Local: "xmlns"}:
		case attr.Name.Space == schemaInstance:
			// xsi:type and its like describe the encoding, and would turn each plain value into a map.
			e.null = e.null || attr.Name.Local == "nil" && (attr.Value == "true" || attr.Value == "1")
		default:
			e.add("@"+attr.Name.Local, protocol.Quote(attr.Value))
		}
	}
	return e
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
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && open[0].names != nil {
			open[0].text = nil
			return open[0].json(nil), nil
		}
		if err != nil {
			return nil, err
		}
		switch current := open[len(open)-1]; token := token.(type) {
		case xml.StartElement:
			if open = append(open, startElement(token)); len(open) > maxXMLDepth {
				return nil, fmt.Errorf("nested more than %d levels deep", maxXMLDepth)
			}
		case xml.CharData:
			current.text = append(current.text, token...)
		case xml.EndElement:
			open = open[:len(open)-1]
			open[len(open)-1].add(token.Name.Local, current.json(asList))
		}
	}
}
