package parts

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// leastRoom is the smallest room in which a value is still cut. It holds any text that is too short to be cut.
const leastRoom = 3*schema.UncutText + 16

// maxDepth bounds how deep a cut goes, since each level reads all that is below it.
const maxDepth = 256

// errUncuttable is for a value that nests so deeply, or has a name or a number so long, that no piece of it fits.
var errUncuttable = errors.New("it nests too deeply, or has a name or a number that is too long")

// piece is a part of a JSON value, in the same shape.
type piece struct {
	value protocol.Raw
	// continues leads to the list, text or object that goes on from the piece before. It has the name of each field on the
	// way, and "0" for a list's first item, which is the rest of that list's last. The first piece has none.
	continues []string
	// progress says how much of the outermost list or text there has been with this piece, or is zero.
	progress progress
}

// progress is how far a cut has got.
type progress struct {
	// unit is empty for a text, whose bytes may be base64 and so mean little to a reader.
	unit        string
	done, total int
}

// splitter cuts JSON that has no white space.
type splitter struct {
	// twice means that each piece is sent both as it is and as a text, in which its quotes and backslashes are escaped.
	twice bool
	// repeatAbove is the room that must be left for the field that is cut, if the others are to be repeated beside it.
	repeatAbove int
	// blocks means that the value is a list of content blocks.
	blocks bool
	depth  int
}

// splitStructured cuts structured content. Repeated fields may take half of the room, or none if the value nests too
// deeply for that.
func splitStructured(value protocol.Raw, room int) ([]piece, error) {
	if pieces, err := (splitter{twice: true, repeatAbove: max(room/2, leastRoom)}).split(value, room); err == nil {
		return pieces, nil
	}
	return splitter{twice: true, repeatAbove: room}.split(value, room)
}

// cost gives the bytes that some JSON takes in a result. That of a whole is the sum of those of its parts.
func (s splitter) cost(json []byte) int {
	if !s.twice {
		return len(json)
	}
	return 2*len(json) + bytes.Count(json, []byte(`"`)) + bytes.Count(json, []byte(`\`))
}

// split gives pieces that each cost at most room, and that add up to the value.
func (s splitter) split(value protocol.Raw, room int) ([]piece, error) {
	s.depth++
	switch kind := value.Kind(); {
	case s.cost(value) <= room:
		return []piece{{value: value}}, nil
	case room < leastRoom, s.depth > maxDepth:
	case kind == '"':
		return s.splitText(value, room), nil
	case kind == '[':
		return s.splitList(value, room)
	case kind == '{' && s.blocks:
		return s.splitBlock(value, room)
	case kind == '{':
		return s.splitObject(value, room)
	}
	return nil, errUncuttable
}

// splitText cuts after a line where it can. Otherwise it cuts at a multiple of 4 bytes, so that base64 stays valid.
func (s splitter) splitText(value protocol.Raw, room int) (pieces []piece) {
	whole, _ := protocol.Unquote(value)
	for text := whole; text != ""; {
		n := min(len(text), room)
		for cost := s.cost(protocol.Quote(text[:n])); cost > room; cost = s.cost(protocol.Quote(text[:n])) {
			n = min(n*room/cost, n-1)
		}
		if line := strings.LastIndexByte(text[:n], '\n'); n < len(text) && line >= n*3/4 {
			n = line + 1
		} else if n < len(text) {
			for n -= n % 4; !utf8.RuneStart(text[n]); {
				n--
			}
		}
		pieces = append(pieces, piece{value: protocol.Quote(text[:n]), progress: progress{"", len(whole) - len(text) + n, len(whole)}})
		text = text[n:]
	}
	return pieces
}

func (s splitter) splitList(value protocol.Raw, room int) ([]piece, error) {
	items, _ := protocol.ParseList(value) // it is valid
	return s.group(len(items), room, "items", func(i int) (string, []byte, protocol.Raw) { return "0", nil, items[i] }, "[]")
}

// splitObject cuts the largest field, and repeats the others in each piece. If those are large too, it shares the fields out.
func (s splitter) splitObject(value protocol.Raw, room int) ([]piece, error) {
	members, _ := protocol.ParseObject(value) // it is valid
	largest := slices.MaxFunc(members, func(a, b protocol.Member) int { return len(a.Value) - len(b.Value) })
	if left := s.roomFor(largest, members, room); left >= s.repeatAbove {
		return s.splitField(largest, members, left)
	}
	// The fields that are not cut come first, so that a reader who stops early has them.
	isLarge := func(m protocol.Member) bool { return s.cost(m.Value) > room }
	members = slices.Concat(slices.DeleteFunc(slices.Clone(members), isLarge), slices.DeleteFunc(members, func(m protocol.Member) bool { return !isLarge(m) }))
	return s.group(len(members), room, "fields", func(i int) (string, []byte, protocol.Raw) {
		return members[i].Name, append(protocol.Quote(members[i].Name), ':'), members[i].Value
	}, "{}")
}

// splitBlock cuts only the text or the bytes of a content block, or of the resource in one, since each piece must be a
// valid block. One whose other fields leave no room stays whole.
func (s splitter) splitBlock(value protocol.Raw, room int) ([]piece, error) {
	members, _ := protocol.ParseObject(value) // it is valid
	for _, m := range members {
		if m.Name != "text" && m.Name != "blob" && m.Name != "resource" {
			continue
		}
		if left := s.roomFor(m, members, room); left >= leastRoom {
			return s.splitField(m, members, left)
		}
	}
	return []piece{{value: value}}, nil
}

// roomFor gives the room that the other fields of an object leave for one.
func (s splitter) roomFor(field protocol.Member, members protocol.Object, room int) int {
	return room - s.cost(members.With(field.Name, protocol.Raw("0")).Raw()) + s.cost([]byte("0")) - pointerCost(field.Name)
}

// splitField cuts one field of an object, and repeats the others in each piece.
func (s splitter) splitField(field protocol.Member, members protocol.Object, room int) ([]piece, error) {
	pieces, err := s.split(field.Value, room)
	for i := range pieces {
		pieces[i].value = members.With(field.Name, pieces[i].value).Raw()
		pieces[i].continues = slices.Insert(pieces[i].continues, 0, field.Name)
	}
	return pieces, err
}

// group fills pieces with the n elements of a list or an object, in order. An element is a step of a path, what stands
// before its value, and that value. One that fits in no piece is cut too, and has its pieces to itself.
func (s splitter) group(n, room int, unit string, element func(i int) (step string, label []byte, value protocol.Raw), brackets string) (pieces []piece, _ error) {
	comma, current := s.cost([]byte(",")), []byte(brackets[:1])
	used := comma
	flush := func(done int) {
		if len(current) > 1 {
			current[len(current)-1] = brackets[1]
			pieces = append(pieces, piece{value: current, progress: progress{unit, done, n}})
			current, used = []byte(brackets[:1]), comma
		}
	}
	for i := range n {
		step, label, value := element(i)
		cost := s.cost(label) + s.cost(value) + comma
		if used+cost > room {
			flush(i)
		}
		if used+cost <= room {
			current, used = append(append(append(current, label...), value...), ','), used+cost
			continue
		}
		inner, err := s.split(value, room-s.cost(label)-2*comma-pointerCost(step))
		if err != nil {
			return nil, err
		}
		for j, p := range inner {
			whole := piece{value: slices.Concat([]byte(brackets[:1]), label, p.value, []byte(brackets[1:])), progress: progress{unit, i, n}}
			if n == 1 || label != nil {
				whole.progress = p.progress
			} else if j == len(inner)-1 {
				whole.progress.done++
			}
			if j > 0 {
				whole.continues = slices.Insert(p.continues, 0, step)
			}
			pieces = append(pieces, whole)
		}
	}
	flush(n)
	return pieces, nil
}

// pointer gives continues as a JSON Pointer.
func (p piece) pointer() string {
	var text strings.Builder
	for _, step := range p.continues {
		text.WriteString(pointerStep(step))
	}
	return text.String()
}

func pointerStep(step string) string {
	return "/" + strings.ReplaceAll(strings.ReplaceAll(step, "~", "~0"), "/", "~1")
}

// pointerCost is what a step adds to a part's _meta.
func pointerCost(step string) int { return len(protocol.Quote(pointerStep(step))) - len(`""`) }

// String says how much is left.
func (p progress) String() string {
	if p.unit == "" {
		return strconv.Itoa(100-100*p.done/p.total) + "% of the text"
	}
	return strconv.Itoa(p.total-p.done) + " of " + strconv.Itoa(p.total) + " " + p.unit
}
