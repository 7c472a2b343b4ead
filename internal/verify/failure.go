package verify

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mcpproxy/internal/protocol"
)

// failure is a JSON-RPC error, or a tool's isError result.
type failure struct {
	*protocol.Error
	// inResult means isError. The code is then known only if this process made the failure, and is otherwise zero.
	inResult bool
}

// An isError result has only its text. These match what mcpproxy writes there when an upstream fails, which is all
// that a recording keeps and all that a proxy behind --url tells.
var (
	upstreamStatus = regexp.MustCompile(`^Upstream \S+ answered (?:with HTTP status )?(\d{3})\b`)
	upstreamOutage = regexp.MustCompile(`^Upstream \S+ (is unreachable|did not answer|stopped answering|gave no valid HTTP reply|could not be started|was not called)`)
)

// namedStatus gives the upstream's HTTP status that the message names, or 0.
func (f *failure) namedStatus() (status int) {
	if m := upstreamStatus.FindStringSubmatch(f.Message); m != nil {
		status, _ = strconv.Atoi(m[1]) // it is digits
	}
	return status
}

// isTransient reports whether a failure is of the moment or of the caller, and so says nothing of what the service offers.
func (f *failure) isTransient() bool {
	code := f.Code
	switch code {
	case 0:
		if upstreamOutage.MatchString(f.Message) {
			return true
		}
		code = f.namedStatus()
	case protocol.CodeBadUpstream:
		data, _ := protocol.ParseObject(f.Data)
		status, _ := protocol.Decode(data.Get("status"))
		if code, _ = status.(int); code == 0 { // the upstream gave no reply that could be read
			return true
		}
	}
	return code >= 500 && code <= 599 || slices.Contains([]int{
		protocol.CodeUnauthorized, protocol.CodeForbidden, 408, protocol.CodeRateLimited, protocol.CodeCancelled, protocol.CodeMissingCapability,
	}, code)
}

// sameCodes reports whether two failures differ in no more than their words.
func (f *failure) sameCodes(other *failure) bool {
	return f.inResult == other.inResult && (f.inResult || f.Code == other.Code) && f.namedStatus() == other.namedStatus()
}

// repeats reports whether a failure is an earlier one again. Messages have values in them, so they need not be equal.
func (f *failure) repeats(earlier *failure) bool {
	switch {
	case !f.sameCodes(earlier):
		return false
	case f.isTransient():
		return f.Message == earlier.Message
	case f.inResult && f.namedStatus() == 0: // there is no code to go by
		return shareHalfTheirWords(f.Message, earlier.Message)
	}
	return true
}

// shareHalfTheirWords leaves out the words with digits, which are likely to be ids and times.
func shareHalfTheirWords(a, b string) bool {
	wordsOf := func(text string) map[string]bool {
		words := map[string]bool{}
		for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			if !strings.ContainsFunc(word, unicode.IsDigit) {
				words[word] = true
			}
		}
		return words
	}
	inA, inB, shared := wordsOf(a), wordsOf(b), 0
	for word := range inA {
		if inB[word] {
			shared++
		}
	}
	return 2*shared >= max(len(inA), len(inB))
}

func (f *failure) describe() string {
	if f.inResult {
		return fmt.Sprintf("isError %.200q", f.Message)
	}
	return fmt.Sprintf("error %d %.200q", f.Code, f.Message)
}
