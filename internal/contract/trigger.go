package contract

import (
	"cmp"

	"mcpproxy/routes"
)

// startedBy ends the sentence "It runs …" for a trigger, and gives "" for any other route.
func startedBy(route *routes.RouteInfo) string {
	trigger := route.Decl.Trigger
	switch {
	case trigger == nil:
		return ""
	case trigger.Cron != "":
		return "at " + code(trigger.Cron) + ", " + cmp.Or(trigger.Timezone, "UTC")
	case trigger.Webhook == nil:
		return "every " + trigger.Every.String()
	}
	hook, request := trigger.Webhook, "on "+code("POST /hooks/"+route.Name)
	switch {
	case hook.HMACSHA256 != "" && hook.Header == "":
		return request + ", with an HMAC-SHA256 of the body in `X-Signature` or `X-Hub-Signature-256`"
	case hook.HMACSHA256 != "":
		return request + ", with an HMAC-SHA256 of the body in " + code(hook.Header)
	case hook.Bearer != "":
		return request + ", with a token in " + code(cmp.Or(hook.Header, "Authorization"))
	}
	return request + ", from anyone"
}

// effectOfLosing says what it means that a route can't be reached as before. Nobody outside depends on a timer,
// or on a helper tool once no task is left.
func effectOfLosing(route *routes.RouteInfo) Effect {
	if trigger := route.Decl.Trigger; route.Helper || trigger != nil && trigger.Webhook == nil {
		return Harmless
	}
	return Breaking
}
