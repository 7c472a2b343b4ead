package config

import (
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcpproxy/config/node"
)

func (d *decoder) decodeScalar(v reflect.Value, n *node.Node, s *shape, k *key) {
	text := n.Text
	if n.Loose && s.form != textForm {
		text = strings.TrimSpace(text)
	}
	if !n.IsScalar() || n.Kind == node.String && !n.Loose && s.form >= boolForm && s.form <= floatForm {
		d.mismatch(n, s)
		return
	}
	var number float64
	ok := true
	switch s.form {
	case textForm:
		v.SetString(d.ownName(n.Spelling(), k))
		d.checkChoice(n, k)
		return
	case pathForm, fileForm:
		d.decodePath(v, n, s)
		return
	case boolForm:
		value, err := strconv.ParseBool(text)
		v.SetBool(value)
		ok = err == nil && (n.Kind == node.Bool || n.Loose)
	case intForm, floatForm:
		var err error
		number, err = strconv.ParseFloat(text, 64)
		ok = err == nil && !math.IsInf(number, 0) && !math.IsNaN(number)
		if s.form == floatForm {
			v.SetFloat(number)
		} else if ok = ok && number == math.Trunc(number) && math.Abs(number) < 1<<53 && !v.OverflowInt(int64(number)); ok {
			v.SetInt(int64(number))
		}
	case sizeForm:
		var size Size
		size, ok = parseSize(text)
		v.SetInt(int64(size))
		number = float64(size)
	case durationForm:
		duration, err := time.ParseDuration(text)
		if _, unitErr := time.ParseDuration(text + "s"); err != nil && unitErr == nil && strings.Trim(text, "0123456789.") == "" && !n.Secret {
			d.failf(n.Pos, "write "+text+"s for seconds or "+text+"ms for milliseconds", "%s: %s has no unit", d.path(), text)
			return
		}
		v.SetInt(int64(duration))
		number, ok = float64(duration), err == nil
	}
	switch {
	case !ok:
		d.mismatch(n, s)
	case k.positive && number <= 0:
		hint := ""
		if k.defaultText != "" {
			hint = "leave it out to get the default, " + k.defaultText
		} else if !k.required {
			hint = "raise it, or leave it out"
		}
		d.failf(n.Pos, hint, "%s must be more than zero", d.path())
	case s.form == durationForm && number < 0:
		d.failf(n.Pos, "", "%s must not be negative", d.path())
	}
}

func (d *decoder) checkChoice(n *node.Node, k *key) {
	if len(k.enum) == 0 || slices.Contains(k.enum, n.Spelling()) {
		return
	}
	hint := ""
	if !n.Secret {
		hint = node.DidYouMean(n.Text, k.enum)
	}
	d.failf(n.Pos, hint, "%s must be %s, not %s", d.path(), orList(k.enum), describe(n))
}

func (d *decoder) decodePath(v reflect.Value, n *node.Node, s *shape) {
	if n.Text == "" || strings.Contains(n.Text, "\n") {
		d.failf(n.Pos, "give the file's name, not its content", "%s must be a path", d.path())
		return
	}
	path := d.constants.Resolve(n.Pos, n.Spelling())
	if s.form == pathForm {
		v.SetString(path)
		return
	}
	data, err := d.constants.Read(path)
	v.Set(reflect.ValueOf(File{path, data}))
	if err != nil && n.Secret {
		d.failf(n.Pos, "give the file's name, not its content", "%s: cannot read the file that this secret names", d.path())
	} else if err != nil {
		d.failf(n.Pos, missingFileHint(path, n.Pos, err), "%s: %v", d.path(), err)
	}
}

// orList joins words as "a, b or c".
func orList(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
