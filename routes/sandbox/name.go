package sandbox

import (
	"fmt"
	"regexp"
)

// How a client names its sandbox.
const (
	Header     = "Mock-Sandbox"
	QueryParam = "sandbox"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:-]{0,127}$`)

// CheckName says what is wrong with the name of a sandbox, or gives nil.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%.140q is not a sandbox name: use 1 to 128 letters, digits and . _ : -, and start with a letter or a digit", name)
	}
	return nil
}

// OneName gives the sandbox that all of a request's names stand for, or "" if it has none.
func OneName(names ...string) (string, error) {
	if len(names) == 0 {
		return "", nil
	}
	for _, name := range names {
		if err := CheckName(name); err != nil {
			return "", err
		}
		if name != names[0] {
			return "", fmt.Errorf("two sandboxes are named, %q and %q", names[0], name)
		}
	}
	return names[0], nil
}

// Source says where a notification for listeners came from. The zero value stands for a live route.
// Replicas send it to each other, so the JSON names must not change.
type Source struct {
	Mock bool `json:"mock,omitzero"`
	// Sandbox is empty for a mock that was called in none.
	Sandbox string `json:"sandbox,omitzero"`
}

// Reaches reports whether a listener in a sandbox, or with "" in none, may hear it.
func (s Source) Reaches(listener string) bool { return !s.Mock || s.Sandbox == listener }
