package mask

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/url"
	"strings"
	"sync"
	"testing"

	"mcpproxy/internal/protocol"
)

func knowing(secrets ...string) *Masker {
	m := &Masker{}
	m.Add(secrets...)
	return m
}

func TestSpellings(t *testing.T) {
	const secret = `p/a s"s&w<rd`
	byGo, err := json.Marshal(secret)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain": secret, "JSON": `p/a s\"s&w<rd`, "JSON in JSON": `p/a s\\\"s&w<rd`, "JSON with escaped slashes": `p\/a s\"s&w<rd`,
		"JSON with escaped HTML": string(byGo[1 : len(byGo)-1]),
		"query":                  url.QueryEscape(secret), "path": url.PathEscape(secret), "HTML": html.EscapeString(secret),
		"base64": base64.StdEncoding.EncodeToString([]byte(secret)),
	} {
		t.Run(name, func(t *testing.T) {
			m, line := knowing(secret), "("+text+")"
			if text, data := m.Text(line), string(m.Bytes([]byte(line))); text != "(***)" || data != text {
				t.Errorf("Text gave %s, and Bytes %s", text, data)
			}
		})
	}
}

func TestText(t *testing.T) {
	for _, c := range []struct {
		secrets    []string
		text, want string
	}{
		{nil, "nothing known", "nothing known"},
		{[]string{"", "abc"}, "abc is too short to hide", "abc is too short to hide"},
		{[]string{"token", "token-long"}, "token-long token token", "*** *** ***"},
	} {
		if got := knowing(c.secrets...).Text(c.text); got != c.want {
			t.Errorf("%q in %q gave %q, want %q", c.secrets, c.text, got, c.want)
		}
	}
}

func TestError(t *testing.T) {
	for data, want := range map[string]string{``: ``, `{"pin":"123456"}`: `{"pin":"***"}`, `{"pin":123456}`: `{"pin":"***"}`} {
		original := &protocol.Error{Code: 400, Message: "bad 123456", Data: protocol.Raw(data)}
		got := knowing("123456").Error(original)
		if got.Code != 400 || got.Message != "bad ***" || string(got.Data) != want {
			t.Errorf("data %s gave %d %s %s", data, got.Code, got.Message, got.Data)
		}
		if original.Message != "bad 123456" || string(original.Data) != data {
			t.Errorf("the original became %+v", original)
		}
	}
}

func TestWriterCountsWhatItWasGiven(t *testing.T) {
	var out strings.Builder
	if n, err := knowing("hunter2").Writer(&out).Write([]byte("key hunter2\n")); n != 12 || err != nil || out.String() != "key ***\n" {
		t.Errorf("wrote %q, and gave %d, %v", out.String(), n, err)
	}
}

func TestNoSecretSurvivesAndJSONStaysValid(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("ab1 \"\\/\n&é")
	word := func(n int) string {
		runes := make([]rune, n)
		for i := range runes {
			runes[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(runes)
	}
	for range 500 {
		secret := word(4 + random.IntN(8))
		masked := knowing(secret).JSON(protocol.Quote(word(3) + secret + word(3)))
		if text, ok := protocol.Unquote(masked); !ok || strings.Contains(text, secret) {
			t.Fatalf("the secret %q gave %s", secret, masked)
		}
	}
}

func TestSecretsAreKeptWhileOthersAreAdded(t *testing.T) {
	m := knowing("the first")
	var adders sync.WaitGroup
	for i := range 20 {
		adders.Go(func() {
			secret := fmt.Sprintf("secret-%02d", i)
			m.Add(secret)
			if m.Text("the first, "+secret) != "***, ***" {
				t.Errorf("%s or the first is not masked", secret)
			}
		})
	}
	adders.Wait()
}

func TestObtainedTokensAreKeptForEachSource(t *testing.T) {
	var m Masker
	m.Obtained("idle", Credentials{Secrets: []string{"the-idle-token"}, Suspected: []string{"only-suspected"}})
	for i := range 10 {
		m.Obtained("busy", Credentials{Secrets: []string{fmt.Sprint("busy/token/no-", i)}})
	}
	const text = "the-idle-tokenthe-idle-token only-suspected busy%2Ftoken%2Fno-9 busy/token/no-5"
	if got := m.Text(text); got != "****** *** *** busy/token/no-5" {
		t.Errorf("the log would have %q", got)
	}
	if got := (Filter{m.InResults()}).Text(text); got != "****** only-suspected *** busy/token/no-5" {
		t.Errorf("a result would have %q", got)
	}
}
