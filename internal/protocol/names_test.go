package protocol

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestNamingRules(t *testing.T) {
	custom := func(name string) error { return CheckCustomName(name, "com.example/x") }
	for _, c := range []struct {
		check     func(string) error
		good, bad []string
	}{
		{custom, []string{"acme/search", "a.b/c/d", "resources/directory/read", "notifications/claude/channel"}, []string{"", "search", "tools/call", "Tools/Call", "rpc.a/b", "notifications/tasks/status", "a/b c", "a/"}},
		{CheckExtensionID, []string{"com.example/feature-flags"}, []string{"flags", TasksExtension, "1a/b", "a/b/c", "a/b-"}},
		{CheckToolName, []string{"a.b-c_d", strings.Repeat("a", 128)}, []string{"", "a/b", "a\n", strings.Repeat("a", 129)}},
	} {
		for _, name := range c.good {
			if err := c.check(name); err != nil {
				t.Error(err)
			}
		}
		for _, name := range c.bad {
			if c.check(name) == nil {
				t.Errorf("%q was accepted", name)
			}
		}
	}
}

func TestMatchAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	word := func(letters string) string {
		text := make([]byte, r.IntN(6))
		for i := range text {
			text[i] = letters[r.IntN(len(letters))]
		}
		return string(text)
	}
	for range 5000 {
		pattern, name := word("a/*"), word("a/")
		if want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(name); Match(pattern, name) != want {
			t.Fatalf("Match(%q, %q) is not %v", pattern, name, want)
		}
	}
}

func TestClientDeclares(t *testing.T) {
	client := Client{Capabilities: Raw(`{"sampling":{},"roots":null,"extensions":{"a/b":{}}}`)}
	for name, want := range map[string]bool{"sampling": true, "a/b": true, "roots": false, "a/c": false} {
		if client.Declares(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

func TestDecodeHeaderRefuses(t *testing.T) {
	for _, value := range []string{"é", "a\nb", "=?base64?!?=", "=?base64?/w==?="} {
		if text, err := decodeHeader(value); err == nil {
			t.Errorf("%q was read as %q", value, text)
		}
	}
}

func FuzzHeader(f *testing.F) {
	for _, text := range []string{"", "plain", " padded ", "é\r\n", "=?base64?YQ==?=", "=?base64?="} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value := EncodeHeader(text)
		back, err := decodeHeader(value)
		if !plainASCII(value) || value != strings.TrimSpace(value) || utf8.ValidString(text) && (err != nil || back != text) {
			t.Fatalf("sent as %q, read as %q, %v", value, back, err)
		}
	})
}
