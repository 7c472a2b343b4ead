package replay

import (
	"slices"
	"testing"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

func object(t *testing.T, text string) map[string]any {
	t.Helper()
	v, err := protocol.Decode([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v.(map[string]any)
}

func TestMatch(t *testing.T) {
	defaults, err := schema.CompileForeign([]byte(`{"properties":{"page":{"default":1},"sort":{"properties":{"by":{"default":"id"}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	m := NewMatcher([]Pattern{
		0: {Params: object(t, `{"token":"Bearer ***"}`), Masked: true},
		1: {Params: object(t, `{"id":7}`)},
		2: {Params: object(t, `{"id":7}`), Partial: true},
		3: {Params: object(t, `{"id":7,"page":1}`)},
		4: {Params: object(t, `{"labels":[{"name":"bug"}]}`), Partial: true},
		5: {Params: object(t, `{"sort":{"by":"id"},"page":1}`), Partial: true},
		6: {Params: object(t, `{"token":"Bearer open"}`)},
		7: {},
		8: {Params: object(t, `{"owner":null}`), Partial: true},
	}, defaults)
	for sent, want := range map[string][]int{
		`{"id":7.0}`:                         {1, 2, 3},
		`{"page":1,"id":7}`:                  {1, 2, 3},
		`{"id":7,"page":2}`:                  {2},
		`{"id":"7"}`:                         nil,
		`{"labels":[{"name":"bug","id":1}]}`: {4},
		`{"labels":[{"name":"bug"},{}]}`:     nil,
		`{"sort":{"down":true}}`:             {5},
		`{"token":"Bearer x"}`:               {0},
		`{"token":"Bearer open"}`:            {6},
		`{}`:                                 {7},
		`{"owner":null}`:                     {8},
	} {
		params := object(t, sent)
		if got := m.Match(params); !slices.Equal(got, want) {
			t.Errorf("%s fits %v, want %v", sent, got, want)
		}
		if Key(params) != Key(object(t, sent)) {
			t.Errorf("%s was changed to %v", sent, params)
		}
	}
	if got := NewMatcher([]Pattern{{Partial: true}, {}}, nil).Match(nil); !slices.Equal(got, []int{0, 1}) {
		t.Errorf("no params fit %v", got)
	}
}

func TestNearest(t *testing.T) {
	if miss := NewMatcher(nil, nil).Nearest(nil); miss != nil {
		t.Errorf("the nearest of none is %v", miss)
	}
	m := NewMatcher([]Pattern{
		{Params: object(t, `{"title":"Add dark mode","repo":"a"}`)},
		{Params: object(t, `{"title":"Login fails on Safari","repo":"a"}`)},
		{Params: object(t, `{"filter":{"state":"open"}}`), Partial: true},
		{Params: object(t, `{"id":9,"page":1}`), Partial: true},
	}, nil)
	for _, c := range []struct {
		sent  string
		index int
		text  string
	}{
		{`{"title":"Login broken on Safari","repo":"a"}`, 1, `title is "Login broken on Safari", but was "Login fails on Safari"`},
		{`{"filter":{"state":"opened","n":1},"x":1}`, 2, `filter.state is "opened", but was "open"`},
		{`{"id":9,"page":2}`, 3, `page is 2, but was 1`},
		{`{"title":"Add dark mode","repo":"a","x":1}`, 0, `x is 1, but was absent`},
	} {
		if miss := m.Nearest(object(t, c.sent)); miss.Index != c.index || miss.Text("was") != c.text {
			t.Errorf("%s is nearest to %d: %s", c.sent, miss.Index, miss.Text("was"))
		}
	}
}
