package template

import (
	"slices"

	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
)

// Reads is what some expressions look at, so that a call builds nothing else.
type Reads struct {
	// Paths has each name with as much of its path as was written literally.
	Paths [][]string

	// Parts has what is read inside the names, as the fields of one object.
	Parts *protocol.Selection

	Params, Request, Client, Caller, Result bool
}

// Note adds some paths, and all that they lead to.
func (r *Reads) Note(paths ...[]string) {
	r.notePaths(paths)
	for _, path := range paths {
		parts := protocol.SelectAll
		for _, name := range slices.Backward(path) {
			parts = protocol.SelectField(name, parts)
		}
		r.Parts = r.Parts.Union(parts)
	}
}

// NoteTemplate adds just what a template reads.
func (r *Reads) NoteTemplate(t *expr.Template) {
	r.notePaths(t.Reads())
	r.Parts = r.Parts.Union(t.Selection())
}

func (r *Reads) notePaths(paths [][]string) {
	for _, path := range paths {
		r.Paths = append(r.Paths, path)
		switch path[0] {
		case "params":
			r.Params = true
		case "request":
			r.Request = true
		case "client":
			r.Client = true
		case "caller":
			r.Caller = true
		case "result":
			r.Result = true
		}
	}
}

// VariesByCaller reports whether anything is read that tells one caller from another.
func (r *Reads) VariesByCaller() bool { return r.Request || r.Client || r.Caller }

// AboutCaller reports whether a path starts from request, client or caller.
func AboutCaller(path []string) bool {
	return path[0] == "request" || path[0] == "client" || path[0] == "caller"
}
