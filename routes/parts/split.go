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

// leastRoom is the cost for which a piece is worth making, and holds any text that is too short to be cut.
const leastRoom = 3*schema.UncutText + 16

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
	unit        string
	done, total int
}

// splitter cuts JSON that has no white space.
type splitter struct {
	// twice means that each piece is sent both as it is and as a text, in which its quotes and backslashes are escaped.
	twice bool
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
	switch kind := value.Kind(); {
	case s.cost(value) <= room:
		return []piece{{value: value}}, nil
	case room < leastRoom:
	case kind == '"':
		return s.splitText(value, room), nil
	case kind == '[':
		return s.splitList(value, room)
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
		pieces = append(pieces, piece{value: protocol.Quote(text[:n]), progress: progress{"bytes", len(whole) - len(text) + n, len(whole)}})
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
	if others := s.cost(members.Raw()) - s.cost(largest.Value); others <= room/2 && room-others >= leastRoom {
		pieces, err := s.split(largest.Value, room-others)
		for i := range pieces {
			pieces[i].value = members.With(largest.Name, pieces[i].value).Raw()
			pieces[i].continues = slices.Insert(pieces[i].continues, 0, largest.Name)
		}
		if err == nil {
			return pieces, nil
		}
	}
	return s.group(len(members), room, "fields", func(i int) (string, []byte, protocol.Raw) {
		return members[i].Name, append(protocol.Quote(members[i].Name), ':'), members[i].Value
	}, "{}")
}

// group fills pieces with the n elements of a list or an object, in order. An element is a step of a path, what stands
// before its value, and that value. One that fits in no piece is cut too, and has its pieces to itself.
func (s splitter) group(n, room int, unit string, element func(i int) (step string, label []byte, value protocol.Raw), brackets string) (pieces []piece, _ error) {
	comma, open := s.cost([]byte(",")), []byte(brackets[:1])
	used := comma
	flush := func(done int) {
		if len(open) > 1 {
			open[len(open)-1] = brackets[1]
			pieces = append(pieces, piece{value: open, progress: progress{unit, done, n}})
			open, used = []byte(brackets[:1]), comma
		}
	}
	for i := range n {
		step, label, value := element(i)
		cost := s.cost(label) + s.cost(value) + comma
		if used+cost > room {
			flush(i)
		}
		if used+cost <= room {
			open, used = append(append(append(open, label...), value...), ','), used+cost
			continue
		}
		inner, err := s.split(value, room-s.cost(label)-2*comma)
		if err != nil {
			return nil, err
		}
		for j, p := range inner {
			whole := piece{value: slices.Concat([]byte(brackets[:1]), label, p.value, []byte(brackets[1:])), progress: progress{unit, i + (j+1)/len(inner), n}}
			if n == 1 {
				whole.progress = p.progress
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
		text.WriteString("/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(step))
	}
	return text.String()
}

func (p progress) String() string {
	return strconv.Itoa(p.total-p.done) + " of " + strconv.Itoa(p.total) + " " + p.unit
}
