package contract

import (
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/taskinfo"
	"mcpproxy/routes"
)

// addHelpers adds the proxy's own tools, under the names that the config has left them.
func (c *Contract) addHelpers(plan *routes.Plan) {
	for _, helper := range plan.HelpersBeside(func(name string) bool { return c.find(protocol.Tool, name) != nil }) {
		c.add(helper.Info())
	}
}

// taskFacts gives the sentences about a route's task, with no full stops.
func taskFacts(route *routes.RouteInfo) []string {
	settings := taskinfo.SettingsOf(route.Task)
	if settings == nil {
		return nil
	}
	facts := []string{
		"It runs as a task, which is kept for " + settings.TTL + " from its start",
		"A client that declares " + code(protocol.TasksExtension) + " gets the task, and should poll it every " + settings.Poll,
	}
	if route.Task.MayOutlastCall() {
		facts = append(facts, "Any other client waits for up to "+settings.Wait+", and then gets a `task_id` for the built-in tools")
	}
	return facts
}

// taskSettings gives nil for a route that is no task.
func taskSettings(route *routes.RouteInfo) protocol.Raw {
	settings := taskinfo.SettingsOf(route.Task)
	if settings == nil {
		return nil
	}
	return protocol.Object{}.With("required", trueOrNil(settings.Required)).WithText("ttl", settings.TTL).
		WithText("poll", settings.Poll).WithText("wait", settings.Wait).Raw()
}

// task compares how two routes run as tasks. A change of required shows in what they require.
func (d *differ) task(old, now *routes.RouteInfo) {
	d.addIf(old.Helper && !now.Helper, Breaking, "is no longer the built-in tool, which gets another name")
	d.addIf(!old.Helper && now.Helper, Breaking, "is now a built-in tool")
	hasSchema := old.Result != nil || old.Forward != nil
	d.addIf(hasSchema && old.Task == nil && now.Task.MayOutlastCall(), Breaking,
		"may now answer that it is still running, which its result schema did not admit")

	was, is := taskinfo.SettingsOf(old.Task), taskinfo.SettingsOf(now.Task)
	d.addIf(was == nil && is != nil, Harmless, "now runs as a task")
	d.addIf(was != nil && is == nil, Harmless, "no longer runs as a task")
	if was == nil || is == nil {
		return
	}
	d.addIf(now.Task.TTL < old.Task.TTL, Breaking, "its task is kept for %s, in place of %s", is.TTL, was.TTL)
	d.addIf(now.Task.TTL > old.Task.TTL, Harmless, "its task is kept for %s, in place of %s", is.TTL, was.TTL)
	d.addIf(was.Poll != is.Poll, Harmless, "its task is polled every %s, in place of %s", is.Poll, was.Poll)
	d.addIf(was.Wait != is.Wait && was.Required == is.Required, Harmless, "a call waits for its task for %s, in place of %s", is.Wait, was.Wait)
}
