package protocol

import (
	"bytes"
	"regexp"
)

func validID(id Raw) bool {
	return id.Kind() == '"' || id.Kind() == '0' && bytes.IndexByte(id, '.') < 0 && bytes.LastIndexByte(id, '-') <= 0
}

// FindID gives the id of a message that is malformed or cut short, or nil if the readable part has none.
func FindID(data []byte) (id Raw) {
	r := newReader(data, lenient)
	defer r.release()
	// The walk is expected to fail somewhere; what counts is whether it passed the id first.
	_ = r.members(func(name string) error {
		v, err := r.raw()
		if err == nil && name == "id" && id == nil && validID(v) && v.IsValid() && int(r.InputOffset()) < len(data) {
			id = v
		}
		return err
	})
	if id == nil {
		// Some clients write the id last. One closing brace after it shows that it is the message's own.
		if found := lastID.FindSubmatch(data[max(len(data)-tailBytes, 0):]); found != nil && Raw(found[1]).IsValid() {
			return found[1]
		}
	}
	return id
}

var lastID = regexp.MustCompile(`,\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*(?:,\s*"\w+"\s*:\s*"[^"\\]*"\s*)*}\s*$`)

// IDKey is equal for two ids exactly when they name the same request: 1 and "1" differ, "a" and "\u0061" do not.
func IDKey(id Raw) string {
	if text, ok := Unquote(id); ok {
		return `"` + text
	}
	return string(id)
}
