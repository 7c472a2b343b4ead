package mcp

import "slices"

// uriSet is a set of URIs that tells each reader what has changed since it last looked, so that one more
// subscription does not cost a pass over all the others. The zero value is empty.
type uriSet struct {
	// owners counts those who want each URI.
	owners map[string]int
	// log has the URIs that came or went. A new one starts once reading it would cost more than comparing everything.
	log *[]string
}

// uriCursor is how far a reader has come in a set's log. With the zero value it compares everything.
type uriCursor struct {
	log  *[]string
	read int
}

// count adds one or minus one to the owners of a URI, and reports whether the URI came or went.
func (s *uriSet) count(uri string, change int) bool {
	if s.owners == nil {
		s.owners = map[string]int{}
	}
	before := s.owners[uri]
	s.owners[uri] += change
	if s.owners[uri] == 0 {
		delete(s.owners, uri)
	} else if before > 0 {
		return false
	}
	if s.log == nil || len(*s.log) > 2*len(s.owners) {
		s.log = new([]string)
	}
	*s.log = append(*s.log, uri)
	return true
}

func (s *uriSet) has(uri string) bool { return s != nil && s.owners[uri] > 0 }

// diff gives what a reader lacks and what it has to spare, sorted, and moves its cursor to the end. A nil set is empty.
func (s *uriSet) diff(cursor *uriCursor, held map[string]*listenGroup) (add, remove []string) {
	if s == nil {
		s = &uriSet{}
	}
	check := func(uri string) {
		if _, has := held[uri]; has && !s.has(uri) {
			remove = append(remove, uri)
		} else if !has && s.has(uri) {
			add = append(add, uri)
		}
	}
	if s.log != nil && cursor.log == s.log {
		for _, uri := range (*s.log)[cursor.read:] {
			check(uri)
		}
	} else {
		for uri := range s.owners {
			check(uri)
		}
		for uri := range held {
			check(uri)
		}
	}
	if s.log != nil {
		*cursor = uriCursor{s.log, len(*s.log)}
	}
	slices.Sort(add)
	slices.Sort(remove)
	return slices.Compact(add), slices.Compact(remove)
}
