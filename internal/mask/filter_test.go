package mask

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"mcpproxy/internal/protocol"
)

func TestJSONChangesOnlyWhatHoldsASecret(t *testing.T) {
	const secret = "n0t-for-clients"
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	filter := Filter{NewSet(secret, "123456789012", `{"pin": "12", "n": 3}`, "too-short")}
	for raw, want := range map[string]string{
		`{ "a": 1.50, "b": "\u00e9 too-short" }`:           `{ "a": 1.50, "b": "\u00e9 too-short" }`,
		`{ "a": 1.50, "` + secret + `": ["\u00e9", 7] }`:   `{ "a": 1.50, "***": ["\u00e9", 7] }`,
		`[123456789012, 91234567890129]`:                   `["***", "***"]`,
		`"{\"id\":123456789012}"`:                          `"{\"id\":\"***\"}"`,
		`"\n0t-for-clients"`:                               `"\n0t-for-clients"`,
		`[1, {"pin": "12", "n": 3}]`:                       `[1, {"***": "***", "***": "***"}]`,
		`{"blob":"` + encode("\xff\x00"+secret+"!") + `"}`: `{"blob":"` + encode("\xff\x00***!") + `"}`,
	} {
		if got := filter.JSON(protocol.Raw(raw)); string(got) != want {
			t.Errorf("%s gave %s, want %s", raw, got, want)
		}
	}
}

func TestCleanTextIsNotCopied(t *testing.T) {
	filter, object := Filter{NewSet("n0t-for-clients")}, protocol.Object{{Name: "text", Value: protocol.Raw(`"a%20b &amp; \"c\"\n\u00e9 and more"`)}}
	if n := testing.AllocsPerRun(10, func() { filter.Object(object) }); n > 2 {
		t.Errorf("%v allocations", n)
	}
}

func TestBase64WithLineBreaks(t *testing.T) {
	const secret = "n0t-for-clients-0123456789"
	for before := range 60 {
		for _, lineBreak := range []string{"\n", "\r\n"} {
			encoded := []byte(base64.StdEncoding.EncodeToString([]byte(strings.Repeat(".", before) + secret + strings.Repeat(".", 60))))
			wrapped := bytes.Join(slices.Collect(slices.Chunk(encoded, 60)), []byte(lineBreak))
			text, _ := protocol.Unquote(Filter{NewSet(secret)}.JSON(protocol.Quote(string(wrapped))))
			if data, err := base64.StdEncoding.DecodeString(text); err != nil || strings.Trim(string(data), ".") != Stars {
				t.Fatalf("after %d bytes it gave %q, %v", before, data, err)
			}
		}
	}
}

// escapers each escape a text once, and some choose at random which characters.
func escapers(random *rand.Rand) []func(string) string {
	some := func(always string, escape func(rune) string) func(string) string {
		return func(text string) (escaped string) {
			chosen := random.Uint64() & random.Uint64()
			for _, c := range text {
				if strings.ContainsRune(always, c) || chosen>>(c%64)&1 == 1 {
					escaped += escape(c)
				} else {
					escaped += string(c)
				}
			}
			return escaped
		}
	}
	return []func(string) string{
		url.QueryEscape, url.PathEscape, html.EscapeString,
		func(text string) string { quoted, _ := json.Marshal(text); return string(quoted[1 : len(quoted)-1]) },
		some("%", func(c rune) (text string) {
			for _, b := range []byte(string(c)) {
				text += fmt.Sprintf("%%%02x", b)
			}
			return text
		}),
		some(`\"`, func(c rune) (text string) {
			for _, unit := range utf16.AppendRune(nil, c) {
				text += fmt.Sprintf(`\u%04x`, unit)
			}
			return text
		}),
		some("&", func(c rune) string { return fmt.Sprintf("&#x%X;", c) }),
	}
}

func TestAnyLayersOfEscapesAreSeenThrough(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	escapers, alphabets := escapers(random), [][]rune{[]rune("abcXYZ019-_"), []rune("abcXYZ019 +/=\"<'\né😀"), []rune(`abcXYZ019%\&;`)}
	for i := range 6000 {
		alphabet, secret := alphabets[i%len(alphabets)], ""
		for n := 4 + random.IntN(80); len(secret) < n; {
			secret += string(alphabet[random.IntN(len(alphabet))])
		}
		// A secret with escapes of its own is followed through one layer.
		written, layers := secret, random.IntN(4)
		if i%len(alphabets) == 2 {
			layers = min(layers, 1)
		}
		for range layers {
			written = escapers[random.IntN(len(escapers))](written)
		}
		before := strings.Repeat(`\"k\":`, random.IntN(20)) + "("
		if got := knowing(secret).Text(before + written + ")" + before); got != before+"***)"+before {
			t.Fatalf("%q, written %q, gave %q", secret, written, got)
		}
	}
}

func TestTextMadeToSlowTheSearchIsMaskedWhole(t *testing.T) {
	if got := knowing(strings.Repeat("a", 1<<16) + "b").Text(strings.Repeat("a", 1<<20)); got != Stars {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestLooksLikeToken(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"JSESSIONID", "plain"}: true, {"access_token", "plain"}: true, {"code", "a1B2c3D4e5F6g7"}: true, {"id", "3f2a9c1b7d4e5f60"}: true,
		{"userId", "3f2a9c1b7d4e5f60"}: false, {"locale", "en_US.UTF-8"}: false, {"api-version", "2024-10-01-preview"}: false,
		{"home", "https://3f2a9c1b7d4e5f60.example.com"}: false, {"token_type", "Bearer"}: false, {"role", "Administrator"}: false,
	} {
		if LooksLikeToken(pair[0], pair[1]) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}

func TestNoteSetting(t *testing.T) {
	var c Credentials
	for _, setting := range []string{
		"DATABASE_URL=postgres://app:the-password@db/x", "ANY=ghp_0123456789abcdefgh", "API_KEY_PROD=a1B2c3D4e5F6g7", "GITHUB_PAT=plain-and-long",
		"JIRA_PROJECT_KEY=PLATFORM-CORE", "PWD=/home/someone", "TOKEN_URL=https://example.com/token", "REVISION=3f2a9c1b7d4e5f60",
	} {
		name, value, _ := strings.Cut(setting, "=")
		c.NoteSetting(name, value)
	}
	if want := []string{"the-password", "ghp_0123456789abcdefgh", "a1B2c3D4e5F6g7", "plain-and-long"}; !slices.Equal(c.Secrets, want) {
		t.Errorf("got %q, want %q", c.Secrets, want)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add("n0t-for-clients", `{"a":"x n0t%2Dfor-clients","b":[1,"\\n0t-for-clients"]}`)
	f.Add("ends-in-half\xce", "\x89")
	f.Add(`123456789012`, `[123456789012e5]`)
	f.Fuzz(func(t *testing.T, secret, text string) {
		filter := Filter{}.With(NewSet(secret))
		if raw := protocol.Raw(text); raw.IsValid() && !json.Valid(filter.JSON(raw)) {
			t.Errorf("%s is no JSON", filter.JSON(raw))
		}
		if got := filter.Text(text + secret + text); len(filter) > 0 && !strings.Contains(secret, "*") && strings.Contains(got, secret) {
			t.Errorf("%q has the secret", got)
		}
	})
}

func BenchmarkCleanText(b *testing.B) {
	filter := Filter{NewSet("3f2a9c1b7d4e5f60a1b2c3d4e5f60718")}
	for name, line := range map[string]string{
		"JSON as text": `{\"id\":17,\"name\":\"Stainless steel water bottle\",\"tags\":[\"kitchen\",\"sale\"]},`,
		"prose":        `The quick brown fox jumps over the lazy dog, and then it does so once more.\n`,
		"links":        `https://example.com/search?q=water%20bottle&page=2&sort=price `,
		"escapes":      `\u6c34\u7b52`,
	} {
		raw := protocol.Raw(`"` + strings.Repeat(line, 1<<20/len(line)) + `"`)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(raw)))
			for b.Loop() {
				filter.JSON(raw)
			}
		})
	}
}
