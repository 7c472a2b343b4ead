package httpstep

import (
	"cmp"
	"mime"
	"net/http"
	"strings"
)

const octetStream = "application/octet-stream"

// mediaTypeFor gives the media type to send bytes in. Offered is one type, a list such as "image/png, audio/*", or ""
// for any. The type that the bytes suggest is taken if it is offered, and otherwise the first that is no wildcard.
func mediaTypeFor(data []byte, offered string) string {
	// A quoted parameter may hold either sign.
	if offered != "" && (!strings.ContainsAny(offered, ",*") || strings.Contains(offered, `"`)) {
		return offered
	}
	sniffed, _, _ := mime.ParseMediaType(http.DetectContentType(data))
	first := ""
	for option := range strings.SplitSeq(cmp.Or(offered, "*/*"), ",") {
		option = strings.TrimSpace(option)
		prefix, _, wildcard := strings.Cut(strings.ToLower(option), "*")
		switch {
		case prefix == sniffed, wildcard && strings.HasPrefix(sniffed, prefix):
			return sniffed
		case !wildcard:
			first = cmp.Or(first, option)
		}
	}
	return cmp.Or(first, octetStream)
}
