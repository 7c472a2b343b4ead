package replay

import (
	"context"
	"slices"

	"mcpproxy/config"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/template"
)

// List is the entries of one replay, in sequences.
type List struct {
	Sequences []*Sequence
	matcher   *Matcher
}

// NewList groups entries by the calls that they answer. Params is as for NewMatcher, and route is the name of the
// route that has them.
func NewList(decls []*config.Recorded, params *schema.Schema, route string) *List {
	l, byKey := &List{}, map[string]*Sequence{}
	var patterns []Pattern
	for _, decl := range decls {
		pattern := PatternOf(decl)
		filled := pattern
		// An entry with no order may be from a recorder that knew no defaults, and so kept each spelling's turns apart.
		if decl.Order > 0 && !pattern.Partial {
			filled.Params = WithDefaults(pattern.Params, params)
		}
		key := filled.Key()
		if byKey[key] == nil {
			byKey[key] = &Sequence{Pattern: pattern, counter: template.Digest([]byte(key)), spelling: Key(pattern.Params)}
			l.Sequences, patterns = append(l.Sequences, byKey[key]), append(patterns, pattern)
		}
		byKey[key].add(decl)
	}
	for _, s := range l.Sequences {
		if s.followsWrites() {
			s.counter, s.shared = s.sharedCounter(route), true
		}
	}
	l.matcher = NewMatcher(patterns, params)
	return l
}

// PatternOf gives the calls that an entry answers.
func PatternOf(decl *config.Recorded) Pattern {
	written := decl.Params
	if decl.When != nil {
		written = decl.When
	}
	params, _ := written.Value().(map[string]any)
	if params == nil {
		params = map[string]any{}
	}
	return Pattern{Params: params, Partial: decl.When != nil, Masked: decl.Masked}
}

// sharedCounter names a counter that other routes write, and that so can't have the hash of the route that is called.
// An edit of the entries gives another name.
func (s *Sequence) sharedCounter(route string) string {
	parts := [][]byte{[]byte(route)}
	for _, e := range s.Entries {
		parts = append(parts, []byte(template.Digest(e.Decl.Node.JSON())))
	}
	return "replay/" + template.Digest(parts...)
}

// Call is one that a list answers.
type Call struct {
	Params map[string]any
	Turns  Turns
	// Version names the route as it is now, so that an edit starts its sequences again.
	Version [][]byte
}

// Answer takes the turn of the first sequence that fits a call and has an answer. It gives nil if none does.
func (l *List) Answer(ctx context.Context, call Call) (*Entry, error) {
	found := l.preferSpelling(l.matcher.Match(call.Params), call.Params)
	for i, index := range found {
		if entry, err := l.Sequences[index].take(ctx, call, i < len(found)-1); entry != nil || err != nil {
			return entry, err
		}
	}
	return nil, nil
}

// preferSpelling keeps one of the sequences whose params are equal to the call's: the one that is spelled as the call
// is, or else the first.
func (l *List) preferSpelling(found []int, params map[string]any) []int {
	if len(found) < 2 {
		return found
	}
	kept, spelling := -1, Key(params)
	for _, i := range found {
		if s := l.Sequences[i]; !s.Pattern.Partial && (kept < 0 || s.spelling == spelling) {
			kept = i
		}
	}
	return slices.DeleteFunc(slices.Clone(found), func(i int) bool { return i != kept && !l.Sequences[i].Pattern.Partial })
}

// Nearest gives the sequence that differs least from params, or nil if there is none.
func (l *List) Nearest(params map[string]any) (*Sequence, *Miss) {
	miss := l.matcher.Nearest(params)
	if miss == nil {
		return nil, nil
	}
	return l.Sequences[miss.Index], miss
}

// Answer takes the sequence's turn, whether or not the call fits. It gives nil if every entry waits for a write.
func (s *Sequence) Answer(ctx context.Context, call Call) (*Entry, error) {
	return s.take(ctx, call, false)
}
