package upstream

import (
	"errors"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The grammar of Link is in RFC 8288, section 3. A comma or a semicolon may stand inside <> or quotes.
var (
	linkValue = regexp.MustCompile(`<([^>]*)>((?:"(?:[^"\\]|\\.)*"|[^",<])*)`)
	linkParam = regexp.MustCompile(`;\s*([^\s=;]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^;]*))`)
)

// Links gives the first target of each relation in a reply's Link headers, by the relation's name in lower case.
// Relative ones are resolved against from, unless that is nil.
func Links(header http.Header, from *url.URL) map[string]string {
	links := map[string]string{}
	for _, line := range header["Link"] {
		for _, link := range linkValue.FindAllStringSubmatch(line, -1) {
			target := strings.TrimSpace(link[1])
			if ref, err := url.Parse(target); err == nil && from != nil && !ref.IsAbs() {
				target = from.ResolveReference(ref).String()
			}
			for _, relation := range relations(link[2]) {
				if _, seen := links[relation]; !seen {
					links[relation] = target
				}
			}
		}
	}
	return links
}

// relations gives those that a link's parameters name. A link with an anchor is about something else, and has none.
func relations(params string) (names []string) {
	for _, param := range linkParam.FindAllStringSubmatch(params, -1) {
		switch name := strings.ToLower(param[1]); {
		case name == "anchor" && param[2]+param[3] != "":
			return nil
		case name == "rel" && names == nil:
			names = strings.Fields(strings.ToLower(param[2] + param[3]))
		}
	}
	return names
}

// CookiesSet gives the last value of each cookie that a reply sets. Unlike net/http, it takes any value that a browser does.
func CookiesSet(header http.Header) map[string]string {
	cookies := map[string]string{}
	for _, line := range header["Set-Cookie"] {
		pair, _, _ := strings.Cut(line, ";")
		name, value, ok := strings.Cut(pair, "=")
		if name, value = strings.TrimSpace(name), strings.TrimSpace(value); !ok || name == "" {
			continue
		}
		if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
			value = value[1 : len(value)-1]
		}
		cookies[name] = value
	}
	return cookies
}

// Total gives the number of items on all pages together, in digits, or "" if a reply's headers do not say.
func Total(header http.Header) string {
	for _, name := range [...]string{"X-Total-Count", "X-Total", "Total-Count", "X-Wp-Total", "X-Pagination-Total-Count", "X-Pagination-Item-Count"} {
		if values := header[name]; len(values) > 0 && isCount(values[0]) {
			return values[0]
		}
	}
	// As in "items 0-24/319".
	if values := header["Content-Range"]; len(values) > 0 && !strings.HasPrefix(strings.ToLower(values[0]), "bytes") {
		if _, total, _ := strings.Cut(values[0], "/"); isCount(total) {
			return total
		}
	}
	return ""
}

func isCount(text string) bool {
	return text != "" && len(text) < 20 && strings.Trim(text, "0123456789") == ""
}

// RetryAfter gives the pause that a reply asks for, or zero.
func RetryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The date is by the server's clock, which may differ from ours.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(date.Sub(now), 0), math.MaxInt32*time.Second)
}
