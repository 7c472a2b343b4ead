package protocol

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestLineReaderOutlivesALongLine(t *testing.T) {
	r := NewLineReader(strings.NewReader("abcd\r\n\n \nabcde\n"+strings.Repeat("x", 200_000)+"\nlast"), 4)
	for _, want := range []struct {
		start string
		err   error
	}{{"abcd", nil}, {"abcd", ErrTooLarge}, {"xxxx", ErrTooLarge}, {"last", nil}, {"", io.EOF}} {
		if line, err := r.Next(); !errors.Is(err, want.err) || !strings.HasPrefix(string(line), want.start) || len(line) > 6+tailBytes {
			t.Errorf("got %q, %v, want %v", line, err, want)
		}
	}
}

func readEvents(r io.Reader, limit int) (events []string, err error) {
	for reader := NewEventReader(r, limit); ; {
		event, err := reader.Next()
		if err != nil {
			return events, err
		}
		events = append(events, event.Name+"|"+string(event.Data))
	}
}

func TestEventReader(t *testing.T) {
	for _, c := range []struct {
		stream string
		want   []string
		end    error
	}{
		{"\uFEFFdata: a\r\n\r\n: note\nevent: e\ndata:b\ndata:  c\n\n", []string{"|a", "e|b\n c"}, io.EOF},
		{"event: e\nid: 1\ndata:\n\ndata: a\n\ndata: cut", []string{"|a"}, io.EOF},
		{string(AppendEvent(nil, &Message{Method: "a"})), []string{"message|" + version + `"method":"a"}`}, io.EOF},
		{strings.Repeat("data: 0123456789\n", 9), nil, ErrTooLarge},
		{strings.Repeat("x", 100_000), nil, ErrTooLarge},
	} {
		if got, err := readEvents(strings.NewReader(c.stream), 64); !slices.Equal(got, c.want) || !errors.Is(err, c.end) {
			t.Errorf("%.60q: got %q, %v", c.stream, got, err)
		}
	}
}

func FuzzEventsIgnoreChunking(f *testing.F) {
	f.Add("event: e\r\ndata: a\ndata: b\n\ndata: c\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		whole, _ := readEvents(strings.NewReader(stream), 64)
		if split, _ := readEvents(iotest.OneByteReader(strings.NewReader(stream)), 64); !slices.Equal(whole, split) {
			t.Fatalf("%q whole, but %q byte by byte", whole, split)
		}
	})
}

func TestAnOversizedLineKeepsAnIDThatComesLast(t *testing.T) {
	for ending, want := range map[string]string{
		`"},"jsonrpc":"2.0","id":7}`:    `7`,
		`"},"id":"a", "jsonrpc":"2.0"}`: `"a"`,
		`","id":7}}`:                    ``,
	} {
		text := `{"method":"a/b","params":{"text":"` + strings.Repeat("x", 200_000) + ending + "\n"
		line, err := NewLineReader(strings.NewReader(text), 100).Next()
		if got := string(FindID(line)); !errors.Is(err, ErrTooLarge) || got != want {
			t.Errorf("ending in %s: id %q and error %v, want %q", ending, got, err, want)
		}
	}
}

// FuzzEventsKeepTheirData writes text as a server may, with each kind of line end, and wants it back.
func FuzzEventsKeepTheirData(f *testing.F) {
	for style := range uint8(3) {
		f.Add(" a\n\ndata: b\n: c", style)
	}
	f.Fuzz(func(t *testing.T, data string, style uint8) {
		if data == "" || strings.Contains(data, "\r") {
			t.Skip()
		}
		event := ": note\nevent: e\ndata: " + strings.ReplaceAll(data, "\n", "\ndata: ") + "\n\n"
		stream := strings.ReplaceAll(event+event, "\n", []string{"\n", "\r\n", "\r"}[style%3])
		for _, r := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			if got, err := readEvents(r, len(data)+8); !slices.Equal(got, []string{"e|" + data, "e|" + data}) || !errors.Is(err, io.EOF) {
				t.Fatalf("%q gave %q, %v", stream, got, err)
			}
		}
	})
}
