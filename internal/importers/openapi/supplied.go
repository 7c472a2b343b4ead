package openapi

import (
	"net/url"
	"strings"
)

// slot is a parameter's place in a request.
type slot struct{ in, name string }

func slotOf(in, name string) slot {
	if in == "header" {
		name = strings.ToLower(name)
	}
	return slot{in, name}
}

// locate notes the upstream's url, whose query goes with every request.
func (d *document) locate(address string) {
	var err error
	if d.address, err = url.Parse(address); err != nil {
		d.address = &url.URL{} // loading the config reports it
	}
	for name := range d.address.Query() {
		d.supplied[slotOf("query", name)] = true
	}
}

// supplyHeader notes a header that the upstream sends, and the cookies that are named in its text.
func (d *document) supplyHeader(name, value string) {
	d.supplied[slotOf("header", name)] = true
	if strings.EqualFold(name, "cookie") {
		for pair := range strings.SplitSeq(value, ";") {
			cookie, _, _ := strings.Cut(pair, "=")
			d.supplied[slotOf("cookie", strings.TrimSpace(cookie))] = true
		}
	}
}
