package contract

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/backend"
)

// The methods in this file compare what MCP upstreams answer, whose schemas are unknown offline.

// sameUpstream lets an upstream be renamed, if its address stays.
func (d *differ) sameUpstream(before, after string) bool {
	old, _ := d.before.upstreams.Get(before)
	now, _ := d.after.upstreams.Get(after)
	_, kept := d.after.upstreams.Get(before)
	_, existed := d.before.upstreams.Get(after)
	return before == after || old != nil && now != nil && !kept && !existed &&
		old.URL == now.URL && old.Command == now.Command && slices.Equal(old.Args, now.Args)
}

// added also reports a new route that asks more of clients for a name which was passed through to an upstream.
func (d *differ) added(route *routes.RouteInfo) {
	d.addIf(true, Added, "")
	if route.Helper {
		return // it gives way to an exposed name
	}
	for _, e := range d.before.Exposures {
		if e.Kind != route.Kind || !protocol.Match(e.Pattern, route.Name) || protocol.MatchAny(e.Except, route.Name) {
			continue
		}
		const takes = "%s, and takes a name that the pattern %q exposed"
		d.addIf(route.Allow != "" && route.Allow != e.Allow, Breaking, takes, "has a new allow rule", e.Pattern)
		// Every name fits a lone star, so then only a call of that upstream shows that it has this one.
		if e.Pattern != "*" || d.sameUpstream(e.upstream, route.Wraps.Upstream) {
			d.addIf(withListed(route).Params != nil, Breaking, takes, "has params of its own", e.Pattern)
			d.addIf(len(route.Requires) > 0, Breaking, takes, "requires "+strings.Join(route.Requires, ", "), e.Pattern)
			d.addIf(len(route.Fixed) > 0, Breaking, takes, "fixes "+strings.Join(route.Fixed, ", "), e.Pattern)
			d.addIf(!route.Listed, Breaking, takes, "is not listed", e.Pattern)
			return
		}
	}
}

// forwarding reports a change in what a route inherits, or passes on.
func (d *differ) forwarding(old, now *routes.RouteInfo) {
	was, is := cmp.Or(old.Forward, &backend.Target{}), cmp.Or(now.Forward, &backend.Target{})
	inherits := func(route *routes.RouteInfo) bool { return route.Forward != nil && route.Params == nil }
	d.addIf(inherits(now) && !inherits(old), Breaking, "now takes the params of upstream %q, which are unknown offline", is.Upstream)
	switch {
	case old.Forward == nil:
	case now.Forward == nil:
		d.addIf(old.Kind == protocol.Tool && old.Result == nil, Breaking, "no longer has the result schema of upstream %q, which is unknown offline", was.Upstream)
	case was.Name != is.Name || !d.sameUpstream(was.Upstream, is.Upstream):
		d.addIf(true, Breaking, "forwards to %q of upstream %q, in place of %q of %q", is.Name, is.Upstream, was.Name, was.Upstream)
	default:
		for _, name := range old.Fixed {
			d.addIf(!slices.Contains(now.Fixed, name), Breaking, "%s is no longer fixed, so the upstream may require it of clients", name)
		}
		for _, name := range now.Fixed {
			d.addIf(inherits(old) && !slices.Contains(old.Fixed, name), Breaking, "%s is now fixed, so clients can't set it", name)
		}
	}
}

func (d *differ) exposures() {
	for _, old := range d.before.Exposures {
		now, found := covering(d.after.Exposures, old, func(upstream string) bool { return d.sameUpstream(old.upstream, upstream) })
		d.setSubject("exposed "+old.Kind+"s", old.Pattern).addIf(!found, Breaking, "withdrawn")
		if !found {
			continue
		}
		for _, name := range now.Except {
			fits := protocol.Match(old.Pattern, name) || strings.Contains(name, "*")
			d.addIf(fits && !protocol.MatchAny(old.Except, name) && d.after.find(old.Kind, name) == nil, Breaking, "%q is now left out", name)
		}
		for _, name := range old.Except {
			d.addIf(!protocol.MatchAny(now.Except, name), Added, "%q is no longer left out", name)
		}
		d.allow(old.Allow, now.Allow)
	}
	for _, now := range d.after.Exposures {
		_, found := covering(d.before.Exposures, now, func(upstream string) bool { return d.sameUpstream(upstream, now.upstream) })
		d.setSubject("exposed "+now.Kind+"s", now.Pattern).addIf(!found, Added, "")
	}
}

// covering finds an exposure of the same upstream and prefix whose pattern fits every name that e's does, and prefers one that is most like e.
func covering(among []Exposure, e Exposure, sameUpstream func(string) bool) (best Exposure, found bool) {
	for _, other := range among {
		if reflect.DeepEqual(other, e) {
			return other, true
		}
		if other.Kind == e.Kind && other.prefix == e.prefix && sameUpstream(other.upstream) && protocol.Match(other.Pattern, e.Pattern) && (!found || other.Pattern == e.Pattern) {
			best, found = other, true
		}
	}
	return best, found
}
