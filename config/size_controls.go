package config

// SizeControls are what a route, or a rule for it, does so that its list entry and its results fit a model's context.
type SizeControls struct {
	Search    bool     `key:"search" doc:"On a tool: leave it out of tools/list, for search_tools to find."`
	Pick      []string `key:"pick" doc:"On a tool or method: the fields of its value to keep, such as user.login. Lists are gone through item by item."`
	MaxResult Size     `key:"max_result" positive:"true" doc:"On a tool: a larger result comes in parts, the rest of which read_more gives."`
}

// OverriddenBy gives these settings with those of another route or rule on top, as far as that one was written with them.
func (c SizeControls) OverriddenBy(top SizeControls, written Origin) SizeControls {
	if written.Has("search") {
		c.Search = top.Search
	}
	if written.Has("pick") {
		c.Pick = top.Pick
	}
	if written.Has("max_result") {
		c.MaxResult = top.MaxResult
	}
	return c
}
