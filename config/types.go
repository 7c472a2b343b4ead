package config

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"mcpproxy/config/node"
)

// Origin is embedded in each struct and tells where it was written.
type Origin struct {
	// Node is the struct as written, with layers merged and a short form spelt out. It is nil if it was absent.
	Node *node.Node
	// Pack is the pack that has it, or nil.
	Pack *Pack
}

// Pos returns the position of the struct.
func (o Origin) Pos() node.Pos { return o.Node.Locate(nil, false) }

// At returns the position of key's value, or else the struct's.
func (o Origin) At(key string) node.Pos { return o.Node.Locate([]string{key}, false) }

// KeyAt returns the position of key itself, or else the struct's.
func (o Origin) KeyAt(key string) node.Pos { return o.Node.Locate([]string{key}, true) }

// Has reports whether key was written.
func (o Origin) Has(key string) bool { return o.Node.Get(key) != nil }

func (o *Origin) origin() *Origin { return o }

// Entry is one name of a Map. Pos is the position of the name.
type Entry[T any] struct {
	Key   string
	Pos   node.Pos
	Value T
}

// Map holds names that the author chose, in the author's order.
type Map[T any] []Entry[T]

// Get returns the value of key. It searches the list: index a large Map before asking it many times.
func (m Map[T]) Get(key string) (value T, ok bool) {
	for i := range m {
		if m[i].Key == key {
			return m[i].Value, true
		}
	}
	return value, false
}

// Keys returns the names in order.
func (m Map[T]) Keys() []string {
	keys := make([]string, len(m))
	for i := range m {
		keys[i] = m[i].Key
	}
	return keys
}

func (Map[T]) valueType() reflect.Type { return reflect.TypeFor[T]() }

// Path is a file name, already resolved against the file that names it.
type Path string

// File is a file that was read at load, and whose change causes a reload.
type File struct {
	Path string
	Data []byte
}

// Size is a number of bytes, written plainly or as 16MiB or 10MB.
type Size int64

const sizePattern = `^([0-9]+(?:\.[0-9]+)?) ?(?:([kKmMgGtT])(i?)[bB]?|[bB])?$`

var sizeSyntax = regexp.MustCompile(sizePattern)

func parseSize(text string) (Size, bool) {
	m := sizeSyntax.FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	bytes, err := strconv.ParseFloat(m[1], 64)
	if m[2] != "" {
		base := 1000.0
		if m[3] != "" {
			base = 1024
		}
		bytes *= math.Pow(base, float64(strings.Index(" kmgt", strings.ToLower(m[2]))))
	} else if bytes != math.Trunc(bytes) {
		return 0, false
	}
	return Size(math.Round(bytes)), err == nil && bytes < 1<<62
}

// String writes the size in the largest binary unit that divides it.
func (s Size) String() string {
	unit := 0
	for ; unit < 4 && s != 0 && s%1024 == 0; unit++ {
		s /= 1024
	}
	return fmt.Sprintf("%d%s", int64(s), [...]string{"B", "KiB", "MiB", "GiB", "TiB"}[unit])
}
