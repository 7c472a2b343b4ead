package expr

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// NotXMLError is a text or a name that XML can't carry, even escaped. It may be shown to the caller.
type NotXMLError string

func (e NotXMLError) Error() string { return string(e) }

func checkXMLName(name string) error {
	if xmlName.MatchString(name) {
		return nil
	}
	return NotXMLError(fmt.Sprintf("%.40q is not a name that XML allows", name))
}

var xmlName = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*(:[\pL_][\pL\pN_.-]*)?$`)

// xmlContext is the kind of markup that the text written so far ends in.
type xmlContext struct {
	// until ends the construct that is open: empty in an element's text, ">" in a tag, a quote in an attribute.
	until string
}

const cdataEnd = "]]>"

func (p *xmlContext) advance(literal string) {
	for literal != "" {
		var i int
		switch p.until {
		case "":
			i = strings.IndexByte(literal, '<')
		case ">":
			i = strings.IndexAny(literal, `>"'`)
		default:
			i = strings.Index(literal, p.until)
		}
		if i < 0 {
			return
		}
		literal = literal[i:]
		switch {
		case p.until == "" && strings.HasPrefix(literal, "<![CDATA["):
			p.until = cdataEnd
		case p.until == "" && strings.HasPrefix(literal, "<!--"):
			p.until = "-->"
		case p.until == "", p.until == `"`, p.until == "'":
			p.until = ">"
		case p.until == ">" && literal[0] != '>':
			p.until = literal[:1]
		default:
			p.until = ""
		}
		literal = literal[1:]
	}
}

// CheckXML says why the template would not give a well-formed document for every value.
func (t *Template) CheckXML() error {
	var context xmlContext
	var sample strings.Builder
	for _, p := range t.parts {
		switch {
		case p.value == nil:
			context.advance(p.literal)
			sample.WriteString(p.literal)
		case context.until == ">" || context.until == "-->" || p.markup && context.until != "":
			return fmt.Errorf("${{ %s }} must be in an element's text, or in an attribute's quotes", p.value.source)
		case p.markup:
			sample.WriteString("<x/>")
		}
	}
	decoder, elements := xml.NewDecoder(strings.NewReader(sample.String())), false
	decoder.CharsetReader = func(_ string, _ io.Reader) (io.Reader, error) {
		return nil, errors.New("it is sent as UTF-8, so its declaration must say so")
	}
	for {
		token, err := decoder.Token()
		if _, ok := token.(xml.StartElement); ok {
			elements = true
		}
		switch {
		case err == nil:
		case !errors.Is(err, io.EOF):
			return err
		case !elements:
			return errors.New("xml must be text that has an element; to send a whole document from elsewhere, use body")
		default:
			return nil
		}
	}
}

// XML gives the template as a document in which each value is text, and reads back as it was.
func (t *Template) XML(s *Scope) ([]byte, error) {
	if t.parts == nil {
		text, err := t.Text(s)
		return []byte(text), err
	}
	var context xmlContext
	var out bytes.Buffer
	for _, p := range t.parts {
		if p.value == nil {
			context.advance(p.literal)
			out.WriteString(p.literal)
			continue
		}
		text, err := p.value.Text(s)
		switch {
		case err != nil:
		case p.markup:
			out.WriteString(text)
		case context.until == cdataEnd:
			// A section can hold neither its own end nor a carriage return, so the value goes between two.
			out.WriteString(cdataEnd)
			err = escapeXML(&out, text)
			out.WriteString("<![CDATA[")
		default:
			err = escapeXML(&out, text)
		}
		if err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

func escapeXML(out *bytes.Buffer, text string) error {
	illegal := func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF }
	if !utf8.ValidString(text) || strings.ContainsFunc(text, illegal) {
		return NotXMLError("a value has a control character, which XML can't carry")
	}
	return xml.EscapeText(out, []byte(text))
}

// toXML writes a map as elements, the way that replies are read. A list of maps keeps its order.
func toXML(v any) any {
	var out bytes.Buffer
	writeContent(&out, v)
	return out.String()
}

func writeContent(out *bytes.Buffer, v any) {
	switch v := v.(type) {
	case nil:
	case []any:
		for _, item := range v {
			writeContent(out, item)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if name == "#text" {
				writeContent(out, v[name])
			} else if !strings.HasPrefix(name, "@") {
				writeElements(out, name, v[name])
			}
		}
	default:
		raiseIf(escapeXML(out, must(Text(v))))
	}
}

// writeElements writes one element, or one for each item of a list, or none for nil.
func writeElements(out *bytes.Buffer, name string, v any) {
	raiseIf(checkXMLName(name))
	if v == nil {
		return
	}
	for _, item := range listOf(v) {
		out.WriteString("<" + name)
		fields, _ := item.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if attribute, ok := strings.CutPrefix(key, "@"); ok && fields[key] != nil {
				out.WriteString(" " + attribute + `="`)
				raiseIf(errors.Join(checkXMLName(attribute), escapeXML(out, must(Text(fields[key])))))
				out.WriteByte('"')
			}
		}
		out.WriteByte('>')
		writeContent(out, item)
		out.WriteString("</" + name + ">")
	}
}
