package engine

import (
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/template"
)

// A task is saved many times, so the cost of a save must not grow with the values that it holds. Each name is encoded
// only once after it is set, and a task stores large bytes only once for as long as it is given the same slice.

// InternalPrefix starts each name under which a step keeps a value of its own in the scope. No expression can read such a
// name, and a task saves it.
const InternalPrefix = "the "

// encodedName is one version of a name's value.
type encodedName struct {
	version int
	value   protocol.Raw
}

// encodeNames gives the names that a task saves.
func (r *Runner) encodeNames() (_ map[string]protocol.Raw, err error) {
	p, names := r.position, map[string]protocol.Raw{}
	for name, version := range r.Scope.Versions() {
		// A name that is not saved is nil, except in a branch, where it is what it is outside.
		if !r.Program.saves(name) || p.depth == 0 && r.Scope.Get(name) == nil {
			continue
		}
		if known := p.encoded[name]; known.version == version {
			names[name] = known.value
		} else if names[name], err = encodeValue(r.Scope.Get(name)); err != nil {
			return nil, err
		}
	}
	r.noteEncoded(names)
	return names, nil
}

// noteEncoded is told what the present values of some names are encoded as.
func (r *Runner) noteEncoded(names map[string]protocol.Raw) {
	r.position.encoded = make(map[string]encodedName, len(names))
	for name, version := range r.Scope.Versions() {
		if value := names[name]; value != nil {
			r.position.encoded[name] = encodedName{version, value}
		}
	}
}

// saves reports whether a name is one that steps read, and that does not come with each request.
func (p *Program) saves(name string) bool {
	if name == "params" || name == "login" || template.AboutCaller([]string{name}) {
		return false
	}
	return strings.HasPrefix(name, InternalPrefix) || slices.ContainsFunc(p.Reads.Paths, func(path []string) bool { return path[0] == name })
}

// keptName is unique among the steps that are under way, since each of those is at another depth.
func (r *Runner) keptName(name string) string {
	return InternalPrefix + strconv.Itoa(r.position.depth+len(r.position.path)) + " " + name
}

// Keep saves a JSON value with a task, for the Resume of the present step, until Forget. Outside a task it does nothing.
func (r *Runner) Keep(name string, v any) {
	if r.position != nil {
		r.Scope.Set(r.keptName(name), v)
	}
}

// Kept gives what Keep was given, or nil.
func (r *Runner) Kept(name string) any { return r.Scope.Get(r.keptName(name)) }

// KeepGrown is Keep for the step's one list that only grows, and is called after each item is added. The list is kept
// in pieces whose lengths are the powers of two in its own, so that an item is encoded again only when its piece doubles.
func (r *Runner) KeepGrown(list []any) {
	if r.position == nil {
		return
	}
	power := bits.TrailingZeros(uint(len(list)))
	r.Keep(pieceName(power), list[len(list)-1<<power:])
	for smaller := range power {
		r.Keep(pieceName(smaller), nil)
	}
}

// KeptGrown gives what KeepGrown was last given.
func (r *Runner) KeptGrown() (list []any) {
	for power := 31; power >= 0; power-- {
		piece, _ := r.Kept(pieceName(power)).([]any)
		list = append(list, piece...)
	}
	return list
}

func pieceName(power int) string { return "piece " + strconv.Itoa(power) }

// Forget drops all that the present step has kept.
func (r *Runner) Forget() {
	if r.position == nil {
		return
	}
	prefix := r.keptName("")
	for name := range r.Scope.Versions() {
		if strings.HasPrefix(name, prefix) {
			r.Scope.Set(name, nil)
		}
	}
}
