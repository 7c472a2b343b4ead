// Package expr compiles and evaluates ${{ }} templates, whose expressions are expr-lang.
//
// Templates are immutable and safe for concurrent use. The values that they give may be shared with their
// inputs and with other requests, so nobody may change them.
package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/parser/utils"
)

// Shape is what is known at load about a value. A nil *Shape may be anything.
type Shape struct {
	Fields map[string]*Shape
	// Closed makes reading a field outside Fields a compile error.
	Closed bool
	// Items is the shape of what a number as an index gives.
	Items *Shape
	// LowerCase makes reading a field with a capital letter a compile error.
	LowerCase bool
	// Like, unless nil, is a value of the type that this one always has.
	Like any
}

// Env is what a template may refer to. It is read only while compiling, and its zero value offers nothing.
type Env struct {
	// Names are bound at run time, with Scope.Set.
	Names map[string]*Shape
	// Data is the constant named data.
	Data map[string]any
	// Secrets are read as secrets.NAME, but only if AllowSecrets is set.
	Secrets      map[string]string
	AllowSecrets bool
	// Hidden has, for a name that exists elsewhere, the message that says why it can't be used here.
	Hidden map[string]string
	// Getenv resolves env.NAME. If nil, no variable is set.
	Getenv func(string) (string, bool)
	// StandIn gives the value of a variable that is unset and has no default. If nil, that is an error.
	StandIn func(name string) string
	// Unset says, for each secrets.NAME and with.NAME that holds a stand-in, why it does. Without StandIn, to read one is an error.
	Unset map[string]string
	// With is the constant named with, which only a pack has; then env and secrets can't be read. SecretWith names the
	// fields that count as secrets.
	With       map[string]any
	WithShape  *Shape
	SecretWith []string
	// Files is nil if none can be read.
	Files Files
	// Nearest picks the choice that a wrong name was meant to be, or "". If nil, errors suggest none.
	Nearest func(name string, choices []string) string
}

// Files gives the values of file(path), rawFile(path) and files(dir, glob).
type Files interface {
	File(path string) (any, error)
	Raw(path string) (any, error)
	Folder(dir, glob string) ([]any, error)
}

// hint ends the message about an unknown name.
func (e *Env) hint(name string, choices []string) string {
	slices.Sort(choices)
	if e.Nearest != nil {
		if nearest := e.Nearest(name, choices); nearest != "" {
			return fmt.Sprintf("; did you mean %q?", nearest)
		}
	}
	if len(choices) == 0 || len(choices) > 12 {
		return ""
	}
	return "; known: " + strings.Join(choices, ", ")
}

// Error is a mistake found while compiling.
type Error struct {
	message string
	offset  int
}

func errorAt(offset int, format string, args ...any) *Error {
	return &Error{oneLine(fmt.Sprintf(format, args...)), offset}
}

func (e *Error) Error() string { return e.message }

// Offset is the byte of the compiled text where the mistake is.
func (e *Error) Offset() int { return e.offset }

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// CheckName says why name can't be given to a value that expressions read, if it can't.
func CheckName(name string) error {
	switch name {
	case "true", "false", "nil", "let", "if", "else", "not", "in", "and", "or",
		"matches", "contains", "startsWith", "endsWith":
		return fmt.Errorf("%q is a keyword in expressions; choose another name", name)
	}
	if !utils.IsValidIdentifier(name) || strings.Contains(name, "$") {
		return fmt.Errorf("%q can't be a name in expressions; use letters, digits and _, and start with a letter", name)
	}
	return nil
}
