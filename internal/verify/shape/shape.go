// Package shape compares the fields and types of JSON values, and ignores the values themselves.
package shape

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// Change is one difference in shape.
type Change struct {
	// Path is "" for the value itself. In it, "[]" is any item of a list and "*" any entry of a map.
	Path, Message string
	// Drift is false for a difference that a reader survives, or that other values alone could explain.
	Drift bool
}

// Side is the decoded JSON values of one time.
type Side struct {
	// Own are those that are compared.
	Own []any
	// Related came from the same source for other params. They show what is optional, nullable or of several types.
	Related []any
}

// Compare gives the changes from was to now. Published is the schema that was given for was, or nil.
func Compare(was, now Side, published *schema.Schema) []Change {
	c := &comparer{seen: map[Change]bool{}}
	c.values("", was, now, declaredBy(published))
	return c.changes
}

type comparer struct {
	changes []Change
	seen    map[Change]bool
}

func (c *comparer) add(drift bool, path, format string, args ...any) {
	if change := (Change{path, fmt.Sprintf(format, args...), drift}); !c.seen[change] {
		c.changes, c.seen[change] = append(c.changes, change), true
	}
}

func (s Side) all() []any { return slices.Concat(s.Own, s.Related) }

// below gives the side with each value replaced by those that pick finds in it.
func (s Side) below(pick func(any) []any) (inner Side) {
	for _, v := range s.Own {
		inner.Own = append(inner.Own, pick(v)...)
	}
	for _, v := range s.Related {
		inner.Related = append(inner.Related, pick(v)...)
	}
	return inner
}

// values compares all that each side has at one path. A side with nothing there, as in an empty list, tells nothing.
func (c *comparer) values(path string, was, now Side, decl declared) {
	if len(was.Own) == 0 || len(now.Own) == 0 {
		return
	}
	c.types(path, was, now, decl)
	items := func(v any) []any { list, _ := v.([]any); return list }
	if len(ofType[[]any](was.Own)) > 0 {
		c.values(path+"[]", was.below(items), now.below(items), decl.items())
	}
	c.objects(path, was.below(ifObject), now.below(ifObject), decl)
}

func (c *comparer) types(path string, was, now Side, decl declared) {
	own, _ := typesOf(was.Own)
	live, liveNull := typesOf(now.Own)
	known, nullable := typesOf(was.all())
	if len(own) == 0 {
		if len(live) > 0 {
			c.add(false, path, "was null, and is now %s", orList(live))
		}
		return
	}
	unknown := slices.DeleteFunc(live, func(name string) bool { return slices.Contains(known, name) })
	if len(unknown) > 0 {
		// Where the recording has several types, the type is itself a matter of the value.
		undeclared := func(v any) bool { return v != nil && !decl.allows(v) }
		c.add(len(known) == 1 && slices.ContainsFunc(slices.Concat(was.Own, now.Own), undeclared), path, "was %s, and is now %s", orList(own), orList(unknown))
	}
	if liveNull && !nullable && !decl.allows(nil) {
		if anywhere, _ := typesOf(now.all()); len(anywhere) == 0 {
			c.add(true, path, "was %s, and is now null", orList(own))
		} else {
			c.add(false, path, "is now null in some cases")
		}
	}
}

// typesOf gives the types other than null, with an integer as a number, since a writer may drop the ".0" of any.
func typesOf(values []any) (names []string, null bool) {
	for _, v := range values {
		switch name := strings.Replace(protocol.TypeName(v), "integer", "number", 1); {
		case v == nil:
			null = true
		case !slices.Contains(names, name):
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, null
}

func orList(names []string) string { return strings.Join(names, " or ") }

// fields compares objects that are all of one kind.
func (c *comparer) fields(path string, was, now Side, decl declared) {
	wasKeys, nowKeys := keysOf(was.Own), keysOf(now.Own)
	allEntries := isMap(was.Own, wasKeys, nowKeys)
	isEntry := func(key string) bool { return !decl.names(key) && (allEntries || decl.isMap() || looksLikeData(key)) }
	entries := func(v any) (found []any) {
		for key, entry := range v.(object) {
			if isEntry(key) {
				found = append(found, entry)
			}
		}
		return found
	}
	c.values(strings.TrimPrefix(path+".*", "."), was.below(entries), now.below(entries), decl.entries())

	was.Related, now.Related = resembling(was.Related, wasKeys, isEntry), resembling(now.Related, wasKeys, isEntry)
	for _, key := range slices.DeleteFunc(slices.Sorted(maps.Keys(wasKeys)), isEntry) {
		at, wasField, nowField := join(path, key), was.below(field(key)), now.below(field(key))
		optional := len(wasField.Own)+len(wasField.Related) < len(was.Own)+len(was.Related)
		switch gone := len(nowField.Own)+len(nowField.Related) == 0; {
		case gone && optional:
			c.add(false, at, "was there in some cases, and is now in none")
		case gone:
			c.add(true, at, "is removed")
		case !optional && len(nowField.Own) < len(now.Own):
			c.add(false, at, "is now missing in some cases")
		}
		c.values(at, wasField, nowField, decl.field(key))
	}
	for _, key := range slices.DeleteFunc(slices.Sorted(maps.Keys(nowKeys)), isEntry) {
		if !wasKeys[key] {
			c.add(false, join(path, key), "is new")
		}
	}
}

var plainKey = regexp.MustCompile(`^[\pL\pN_$@-]+$`)

func join(path, key string) string {
	if !plainKey.MatchString(key) {
		return path + "[" + strconv.Quote(key) + "]"
	}
	return strings.TrimPrefix(path+"."+key, ".")
}
