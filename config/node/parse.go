package node

import (
	"errors"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxDepth = 1000

// Parse reads a YAML or JSON document. The node is nil if there is none, or if its syntax is wrong.
func Parse(name string, data []byte) (*Node, Problems) { return ParseAs(name, data, false) }

// parser holds what the JSON and YAML readers share.
type parser struct {
	name, text string
	// isConfig turns on the checks for text that YAML would quietly change.
	isConfig bool
	problems Problems
	// hasAnchors is set once YAML with an anchor has been read.
	hasAnchors bool
}

// ParseAs is Parse. With isConfig, it also reports text that YAML would silently change, such as a tag, or a # inside
// an expression.
func ParseAs(name string, data []byte, isConfig bool) (*Node, Problems) {
	p := &parser{name: name, text: decodeText(data), isConfig: isConfig}
	var n *Node
	switch bad := firstNonText(p.text); {
	case bad >= 0:
		p.problems.Hintf(p.start().After(p.text[:bad]), "save the file as UTF-8", "byte 0x%02X is not UTF-8 text", p.text[bad])
	case strings.TrimSpace(p.text) == "":
	case strings.EqualFold(filepath.Ext(name), ".json") || isJSON(p.text):
		n = p.json()
	default:
		if isConfig {
			n = p.recording(defaultPieceBytes)
		}
		if n == nil {
			n = p.yaml()
		}
	}
	if n == nil && len(p.problems) == 0 {
		p.problems.Hintf(p.start(), "write {} if that is intended", "the file is empty")
	}
	return n, p.problems
}

// ParseYAML gives the value of a YAML text, which is nil if it has none, or its first error.
func ParseYAML(name string, data []byte) (any, error) {
	p := &parser{name: name, text: decodeText(data)}
	n := p.yaml()
	if p.problems.HasErrors() {
		return nil, p.problems[0]
	}
	return n.Value(), nil
}

func (p *parser) start() Pos { return Pos{p.name, 1, 1} }

func decodeText(data []byte) string {
	text := data
	if len(data) > 0 && data[0] >= utf8.RuneSelf { // Only then can it start with a byte order mark.
		text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // These decoders replace what is wrong.
	}
	return strings.ReplaceAll(strings.ReplaceAll(string(text), "\r\n", "\n"), "\r", "\n")
}

// isJSON stops at the first byte that is not, where a check of bytes would copy all of a large YAML file.
func isJSON(text string) bool {
	dec := jsontext.NewDecoder(strings.NewReader(text))
	return dec.SkipValue() == nil && strings.Trim(text[dec.InputOffset():], " \t\n") == ""
}

func firstNonText(text string) int {
	for i, r := range text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			return i
		}
	}
	return -1
}

// FieldSet builds an object's fields and finds a key in constant time.
type FieldSet struct {
	Fields []Field
	index  map[string]int
}

// Add appends f unless its key is taken, and returns the field that has the key.
func (s *FieldSet) Add(f Field) (holder *Field, added bool) {
	if holder := s.find(f.Key); holder != nil {
		return holder, false
	}
	s.Fields = append(s.Fields, f)
	if s.index == nil && len(s.Fields) > 8 {
		s.index = map[string]int{}
	}
	for i := len(s.index); s.index != nil && i < len(s.Fields); i++ {
		s.index[s.Fields[i].Key] = i
	}
	return &s.Fields[len(s.Fields)-1], true
}

func (s *FieldSet) find(key string) *Field {
	if i, ok := s.index[key]; ok {
		return &s.Fields[i]
	}
	for i := 0; s.index == nil && i < len(s.Fields); i++ {
		if s.Fields[i].Key == key {
			return &s.Fields[i]
		}
	}
	return nil
}

func (p *parser) addField(set *FieldSet, f Field) {
	if first, added := set.Add(f); !added {
		p.problems.Hintf(f.Pos, "remove one, or join the two", "key %q is given twice, first on line %d", f.Key, first.Pos.Line)
	}
}

// jsonReader turns tokens into nodes. pos is the position of the byte at offset.
type jsonReader struct {
	*parser
	dec    *jsontext.Decoder
	offset int
	pos    Pos
}

var errTooDeep = errors.New("values are nested too deeply")

func (p *parser) json() *Node {
	r := jsonReader{parser: p, pos: p.start()}
	r.dec = jsontext.NewDecoder(strings.NewReader(p.text), jsontext.AllowDuplicateNames(true))
	n, err := r.value()
	if err == nil {
		rest := strings.TrimLeft(p.text[r.dec.InputOffset():], " \t\n")
		if rest == "" {
			return n
		}
		r.advance(len(p.text) - len(rest))
		err = errors.New("more text follows the value")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		r.offset, r.pos, err = 0, p.start(), syntax.Err
		r.advance(min(int(syntax.ByteOffset), len(p.text)))
	}
	hint := ""
	switch rest := p.text[r.offset:]; {
	case errors.Is(err, io.ErrUnexpectedEOF):
		hint = "a bracket or quote is not closed, or the file was cut short"
	case strings.HasPrefix(rest, "/"), strings.HasPrefix(rest, "#"):
		hint = "JSON has no comments; YAML does"
	case strings.HasPrefix(rest, ","), strings.HasPrefix(rest, "}"), strings.HasPrefix(rest, "]"):
		hint = "JSON allows no comma after the last item"
	case strings.HasPrefix(rest, "'"), strings.HasPrefix(rest, "${{"):
		hint = "put text in double quotes"
	}
	p.problems.Hintf(r.pos, hint, "invalid JSON: %v", err)
	return nil
}

func (r *jsonReader) advance(offset int) {
	r.pos, r.offset = r.pos.After(r.text[r.offset:offset]), offset
}

func (r *jsonReader) value() (*Node, error) {
	source := strings.TrimLeft(r.text[r.dec.InputOffset():], " \t\n,:")
	r.advance(len(r.text) - len(source))
	token, err := r.dec.ReadToken()
	if err != nil {
		return nil, err
	}
	if r.dec.StackDepth() > maxDepth {
		return nil, errTooDeep
	}
	n := &Node{Pos: r.pos}
	switch token.Kind() {
	case 'n':
		n.spelling = "null"
	case 't', 'f':
		n.Kind, n.Text = Bool, token.String()
	case '0':
		n.Kind, n.Text = Number, token.String()
	case '"':
		n.Kind, n.Text, n.source = String, token.String(), source
	case '[':
		n.Kind = List
		for r.dec.PeekKind() != ']' {
			item, err := r.value()
			if err != nil {
				return nil, err
			}
			n.Items = append(n.Items, item)
		}
		_, err = r.dec.ReadToken()
	case '{':
		var set FieldSet
		for r.dec.PeekKind() != '}' {
			key, err := r.value()
			if err != nil {
				return nil, err
			}
			value, err := r.value()
			if err != nil {
				return nil, err
			}
			r.addField(&set, Field{key.Text, key.Pos, value})
		}
		n.Kind, n.Fields = Object, set.Fields
		_, err = r.dec.ReadToken()
	}
	return n, err
}
