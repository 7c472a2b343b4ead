package openapi

import (
	"net/url"
	"strings"
)

// parameterKey is a parameter's place in a request.
type parameterKey struct{ in, name string }

func keyOf(in, name string) parameterKey {
	if in == "header" {
		name = strings.ToLower(name)
	}
	return parameterKey{in, name}
}

// setAddress notes the upstream's url, whose query goes with every request.
func (d *document) setAddress(address string) {
	var err error
	if d.address, err = url.Parse(address); err != nil {
		d.address = &url.URL{} // loading the config reports it
	}
	for name := range d.address.Query() {
		d.supplied[keyOf("query", name)] = true
	}
}

// supplyHeader notes a header that the upstream sends, and the cookies that are named in its text.
func (d *document) supplyHeader(name, value string) {
	d.supplied[keyOf("header", name)] = true
	if strings.EqualFold(name, "cookie") {
		for pair := range strings.SplitSeq(value, ";") {
			cookie, _, _ := strings.Cut(pair, "=")
			d.supplied[keyOf("cookie", strings.TrimSpace(cookie))] = true
		}
	}
}
