package node

import (
	"cmp"
	"fmt"
)

// Reporter gathers problems, each under the name of what was being compiled. The zero value works.
type Reporter struct {
	Problems Problems
	// Subject goes before each message, as in `tool "search"`. It is empty for the config as a whole.
	Subject string
	// Trail goes after each message, and says what led to the subject.
	Trail string
}

// About sets the subject to a named thing of some kind.
func (r *Reporter) About(kind any, name string) { r.Subject = fmt.Sprintf("%s %q", kind, name) }

// Report adds a problem.
func (r *Reporter) Report(p Problem) {
	if r.Subject != "" {
		p.Message = r.Subject + ": " + p.Message
	}
	p.Message += r.Trail
	r.Problems = append(r.Problems, p)
}

// Errorf adds an error with no hint.
func (r *Reporter) Errorf(at Pos, format string, args ...any) {
	r.Hint(at, fmt.Sprintf(format, args...), "")
}

// Hint adds an error and its likely fix.
func (r *Reporter) Hint(at Pos, message, hint string) {
	r.Report(Problem{Pos: at, Message: message, Hint: hint})
}

// Warn adds a warning and its likely fix.
func (r *Reporter) Warn(at Pos, message, hint string) {
	r.Report(Problem{Pos: at, Message: message, Hint: hint, Warning: true})
}

// Check adds err, unless it is nil.
func (r *Reporter) Check(at Pos, err error) {
	if err != nil {
		r.Errorf(at, "%v", err)
	}
}

// Unknown reports a name that is not among the choices. Its hint is the nearest of them, or else otherwise.
func (r *Reporter) Unknown(at Pos, what, name string, choices []string, otherwise string) {
	r.Hint(at, fmt.Sprintf("unknown %s %q", what, name), cmp.Or(DidYouMean(name, choices), otherwise))
}
