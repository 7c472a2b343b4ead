package contract

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/schema/compat"
	"mcpproxy/routes"
)

// Diff gives what changes for clients. A route that is written as before costs one look-up.
func Diff(before, after *Contract) Changes {
	d := &differ{before: before, after: after}
	d.server()
	d.extensions()
	for _, old := range before.Routes {
		if now := after.find(old.Kind, old.Name); now == nil {
			d.setSubject(old.Kind, old.Name).addIf(true, effectOfLosing(old), "removed")
		} else if old.Version != now.Version || old.Searchable != now.Searchable || !protocol.Equal(taskSettings(old), taskSettings(now)) {
			d.setSubject(old.Kind, old.Name).route(withListed(old), withListed(now))
		}
	}
	for _, now := range after.Routes {
		if before.find(now.Kind, now.Name) == nil {
			d.setSubject(now.Kind, now.Name).added(now)
		}
	}
	d.exposures()
	slices.SortStableFunc(d.changes, func(a, b Change) int { return cmp.Compare(a.Effect, b.Effect) })
	return d.changes
}

type differ struct {
	before, after *Contract
	subject       string
	changes       Changes
}

func (d *differ) setSubject(kind protocol.Kind, name string) *differ {
	d.subject = fmt.Sprintf("%s %q", kind, name)
	return d
}

// addIf adds a change to the current subject, if the condition holds.
func (d *differ) addIf(holds bool, effect Effect, format string, args ...any) {
	if holds {
		d.changes = append(d.changes, Change{effect, d.subject, fmt.Sprintf(format, args...)})
	}
}

func (d *differ) server() {
	d.subject = "server"
	old, now := d.before, d.after
	d.addIf(old.Name != now.Name, Harmless, "name %q is now %q", old.Name, now.Name)
	d.addIf(old.Version != now.Version, Harmless, "version %q is now %q", old.Version, now.Version)
	d.addIf(old.Instructions != now.Instructions, Harmless, "instructions changed")
	d.addIf(!old.Authenticates && now.Authenticates, Breaking, "callers now need credentials")
	d.addIf(old.Authenticates && !now.Authenticates, Harmless, "callers no longer need credentials")
}

func (d *differ) extensions() {
	for _, old := range d.before.Extensions {
		now := d.after.Extensions.Get(old.Name)
		d.setSubject(extensionKind, old.Name).addIf(now == nil, Breaking, "removed")
		d.addIf(now != nil && !protocol.Equal(old.Value, now), Harmless, "settings changed")
	}
	for _, now := range d.after.Extensions {
		d.setSubject(extensionKind, now.Name).addIf(d.before.Extensions.Get(now.Name) == nil, Added, "")
	}
}

func (d *differ) route(old, now *routes.RouteInfo) {
	if old.Kind == protocol.Notification {
		d.notification(old, now)
	} else {
		d.schema("params", old.Params, now.Params, compat.Narrowings)
		d.result(old.Result, now.Result)
	}
	d.forwarding(old, now)
	d.task(old, now)
	d.addIf(startedBy(old) != startedBy(now), effectOfLosing(old), "ran %s, and now runs %s", startedBy(old), startedBy(now))
	d.addIf(old.Listed && !now.Listed, Breaking, "is no longer listed")
	d.addIf(!old.Listed && now.Listed && !now.Searchable, Added, "is now listed")
	d.addIf(!old.Listed && now.Searchable, Added, "is now found by search")
	d.addIf(old.Listed && !old.Searchable && now.Searchable, Breaking, "is no longer listed, but found by search")
	d.addIf(old.Searchable && !now.Searchable && now.Listed, Breaking, "is listed in place of being found by search, and so can be called only by its own name")
	d.names(old.Requires, now.Requires, Breaking, "now requires %s", "no longer requires %s")
	d.allow(old.Allow, now.Allow)
	d.addIf(!old.Confirms && now.Confirms, Breaking, "now needs the user's confirmation")
	d.addIf(old.Confirms && !now.Confirms, Harmless, "no longer needs the user's confirmation")
	d.names(old.Sends, now.Sends, Added, "can send %s", "no longer sends %s")
	d.names(errorCodes(old), errorCodes(now), Harmless, "can fail with %s", "no longer fails with %s")
	d.addIf(old.Decl.Extension != now.Decl.Extension, Harmless, "extension %q is now %q", old.Decl.Extension, now.Decl.Extension)
	d.mediaType(old.Decl.MimeType, now.Decl.MimeType)
	was, is := old.Entry, now.Entry
	unreadable := func(key string, compiled *schema.Schema) {
		d.addIf(compiled == nil && now.Decl.Listed.Get(key) != nil && !protocol.Equal(was.Get(key), is.Get(key)), Breaking, "%s changed, and can't be read", key)
	}
	unreadable("inputSchema", now.Params)
	unreadable("outputSchema", now.Result)
	d.display(was, is)
}

// errorCodes leaves out the codes that come with a change that has a line of its own.
func errorCodes(route *routes.RouteInfo) (codes []string) {
	implied := []int{0, protocol.CodeInvalidParams, protocol.CodeMissingCapability, protocol.CodeForbidden}
	for _, f := range route.Failures {
		if text := strconv.Itoa(f.Code); !slices.Contains(implied, f.Code) && !slices.Contains(codes, text) {
			codes = append(codes, text)
		}
	}
	return codes
}

// names reports what joined a set, with this effect, and what left it.
func (d *differ) names(old, now []string, effect Effect, gained, lost string) {
	for _, name := range now {
		d.addIf(!slices.Contains(old, name), effect, gained, name)
	}
	for _, name := range old {
		d.addIf(!slices.Contains(now, name), Harmless, lost, name)
	}
}

// allow takes any other rule to be stricter, since there is no telling whom it admits.
func (d *differ) allow(old, now string) {
	d.addIf(old == "" && now != "", Breaking, "has a new allow rule")
	d.addIf(old != "" && now != "" && old != now, Breaking, "has another allow rule, which may refuse callers")
	d.addIf(old != "" && now == "", Harmless, "no longer has an allow rule")
}

// comparison gives the ways in which a schema changed for the worse.
type comparison = func(before, after protocol.Raw) []schema.Violation

// published takes no schema to mean any object, as it does for params.
func published(s *schema.Schema) protocol.Raw {
	if s == nil {
		return protocol.Raw(`{"type":"object"}`)
	}
	return s.Published()
}

func (d *differ) schema(what string, before, after *schema.Schema, comparisons ...comparison) {
	old, now := published(before), published(after)
	if protocol.Equal(old, now) {
		return
	}
	count := len(d.changes)
	for _, compare := range comparisons {
		for _, v := range compare(old, now) {
			d.addIf(true, Breaking, "%s: %s", what, schema.Summary([]schema.Violation{v}))
		}
	}
	d.addIf(len(d.changes) == count, Harmless, "%s changed compatibly", what)
}

func (d *differ) result(old, now *schema.Schema) {
	d.addIf(old == nil && now != nil, Harmless, "now has a result schema")
	d.addIf(old != nil && now == nil, Breaking, "no longer has a result schema")
	if old != nil && now != nil {
		d.schema("result", old, now, compat.Weakenings)
	}
}

// notification compares params in each direction in which they travel.
func (d *differ) notification(old, now *routes.RouteInfo) {
	var comparisons []comparison
	if old.Acts {
		comparisons = append(comparisons, compat.Narrowings)
	}
	sends := func(route *routes.RouteInfo) bool { return slices.Contains(route.Sends, old.Name) }
	if !old.Acts || slices.ContainsFunc(d.after.Routes, sends) {
		comparisons = append(comparisons, compat.Weakenings)
	}
	d.schema("params", old.Params, now.Params, comparisons...)
	d.addIf(old.Acts && !now.Acts, Breaking, "is no longer handled when a client sends it")
	d.addIf(!old.Acts && now.Acts, Added, "is handled when a client sends it")
}
