package routes

import (
	"crypto/rand"
	"encoding/base64"
	"slices"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

// stop is a step at which a route can stop for answers.
type stop struct {
	index int
	// keep has the names that this step and later ones read.
	keep []string
	// open means that nothing with an effect comes before, so that answers count without state.
	open bool
}

// stopHere fills in a stop for the step that is being compiled. The names that it keeps are those
// of the expressions that are compiled after this.
func (b *block) stopHere(s *stop) {
	s.index, s.open = len(b.body.steps), !b.effects
	bound, firstRead := b.nested(), len(b.reads.paths)
	b.finally = append(b.finally, func() { s.keep = bound.keptFor(b.reads.paths[firstRead:]) })
}

// keptFor gives those of the names that some path reads, less the ones that come with each request.
func (n *names) keptFor(paths [][]string) []string {
	var keep []string
	for _, path := range paths {
		if name := path[0]; n.has(name) && !slices.Contains([]string{"params", "request", "client", "caller"}, name) && !slices.Contains(keep, name) {
			keep = append(keep, name)
		}
	}
	return keep
}

// suspension ends one round of a route with questions for the client.
type suspension struct{ protocol.Pending }

func (*suspension) Error() string { return "the route waits for answers" }

// suspend stops the route at a step, keeping the names that it will read when it goes on.
func (r *run) suspend(point checkpoint, keep []string, questions protocol.Object) error {
	point.ID = rand.Text()
	names := map[string]any{}
	for _, name := range keep {
		names[name] = tagBytes(r.scope.Get(name), point.ID)
	}
	var err error
	if point.Names, err = protocol.Marshal(names); err != nil {
		return err
	}
	r.save(&point)
	state, err := r.seal(r.ctx, point)
	if err != nil {
		return err
	}
	return &suspension{protocol.Pending{Questions: questions, State: state}}
}

// save puts the state of a run, other than its names and its reply, in a checkpoint.
func (r *run) save(point *checkpoint) {
	point.Pages = make(map[string]sealedPage, len(r.pages))
	for name, p := range r.pages {
		point.Pages[name] = sealPage(p)
	}
	for _, tokens := range r.private.appendTokens(nil) {
		point.Tokens = append(point.Tokens, tokens.Secrets()...)
	}
	point.Collected = r.collected.Load()
	// A retry is a new request, whose progress starts afresh.
	if r.req.conversing && r.progress.reported {
		point.Progress = &r.progress.value
	}
}

// restore brings back what suspend kept.
func (r *run) restore(point *checkpoint) error {
	if point.Reply != nil {
		r.last = point.Reply.open()
	}
	r.pages = make(map[string]page, len(point.Pages))
	for name, p := range point.Pages {
		r.pages[name] = p.open()
	}
	r.private.addTokens(mask.NewSet(point.Tokens...))
	r.collected.Store(point.Collected)
	if point.Progress != nil {
		r.progress.reported, r.progress.value = true, *point.Progress
	}
	v, err := protocol.Decode(point.Names)
	names, _ := untagBytes(v, point.ID).(map[string]any)
	for name, v := range names {
		r.scope.Set(name, v)
	}
	return err
}

// tagBytes wraps bytes in an object, since JSON would bring them back as text. No value can know the random tag.
func tagBytes(v any, tag string) any {
	return protocol.MapLeaves(v, func(leaf any) any {
		if data, ok := leaf.([]byte); ok {
			return map[string]any{tag: data}
		}
		return leaf
	})
}

// untagBytes undoes tagBytes, in place.
func untagBytes(v any, tag string) any {
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			v[i] = untagBytes(item, tag)
		}
	case map[string]any:
		if text, ok := v[tag].(string); ok {
			data, _ := base64.StdEncoding.DecodeString(text) // it was sealed as written
			return data
		}
		for key, item := range v {
			v[key] = untagBytes(item, tag)
		}
	}
	return v
}
