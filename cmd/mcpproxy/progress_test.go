package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressOnATerminalIsOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		p := &progressLine{out: &out, start: time.Now(), columns: func() int { return 20 }}
		p.set("a\x1b[2J\nb")
		time.Sleep(61500 * time.Millisecond)
		show := p.hide()
		p.set("日本語日本語日本語")
		out.WriteString("a question\n")
		show()
		want := "|[0s] a [2J b|a question\n|[1m1s] 日本語日本語"
		if got := strings.ReplaceAll(out.String(), eraseLine, "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
