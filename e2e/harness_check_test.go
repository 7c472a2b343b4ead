package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// hangTimeout is how long anything may take before a test gives up. It detects a hang and says nothing of speed.
const hangTimeout = 30 * time.Second

// testContext gives a context that ends with the test, or with hangTimeout.
func testContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), hangTimeout)
	t.Cleanup(cancel)
	return ctx
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// waitUntil polls until done reports true.
func waitUntil(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hangTimeout); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// missing ends a test that lacks something which CI installs.
func missing(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// needProgram gives the path of a program on PATH.
func needProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name)
	}
	return path
}

func needUnix(t testing.TB) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("this test needs Unix signals, links or sockets")
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// example gives the text of a file in examples/configs.
func example(t testing.TB, name string) string {
	t.Helper()
	return readFile(t, filepath.Join(repoRoot, "examples", "configs", name))
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// wantText checks that got contains every part.
func wantText(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from: %s", part, got)
		}
	}
}

// wantNoText checks that got contains none of the parts.
func wantNoText(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%q should not be in: %s", part, got)
		}
	}
}

// wantJSON checks that got holds want: objects in got may have more keys, and all else must be equal.
func wantJSON(t testing.TB, got []byte, want string) {
	t.Helper()
	if !holds(decode(got), decode([]byte(want))) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// wantExactJSON is wantJSON with no extra keys allowed.
func wantExactJSON(t *testing.T, got []byte, want string) {
	t.Helper()
	if !reflect.DeepEqual(decode(got), decode([]byte(want))) {
		t.Errorf("got  %s\nwant exactly %s", got, want)
	}
}

// decode keeps every digit of a number. What is not JSON becomes a value that equals no other.
func decode(data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if !json.Valid(data) || decoder.Decode(&value) != nil {
		return func() {}
	}
	return value
}

func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for key, value := range want {
			if field, found := object[key]; !found || !holds(field, value) {
				return false
			}
		}
		return ok
	case []any:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(list, want, holds)
	}
	return reflect.DeepEqual(got, want)
}

// toJSON encodes a value that a test made.
func toJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
