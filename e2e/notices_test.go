package e2e

import (
	"fmt"
	"testing"
)

func TestNotifyToReachesThoseAddressedAndAllowed(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		p := startProxy(t, setup{Env: hookEnv, Config: `
store: memory
secrets: {hook: {env: HOOK_SECRET}}
auth: {api_keys: {ops: {key: key-of-ops, scopes: [ops, staff]}, dev: {key: key-of-dev, scopes: [staff]}, guest: key-of-guest}}
notifications:
  t/ops: {allow: '"ops" in caller.scopes'}
  t/end: {}
rules:
  - {except: {name: t/end}, allow: '"staff" in caller.scopes'}
methods:
  t/send:
    steps:
      - notify: {method: t/ops, params: {text: "${{ params.text }}"}, to: all}
      - notify: {method: t/undeclared, to: [dev, guest]}
      - notify: {method: t/undeclared, to: dev}
      - notify: {method: t/end, to: all}
`})
		const filter = `{"t/ops":true,"t/undeclared":true,"t/end":true}`
		ops, dev, guest := p.as(t, e, "key-of-ops").listen(filter), p.as(t, e, "key-of-dev").listen(filter), p.as(t, e, "key-of-guest").listen(filter)
		narrow := p.as(t, modern, "key-of-dev").start("subscriptions/listen", `{"notifications":{"t/ops":true,"t/undeclared":false,"t/other":true,"t/end":true}}`)
		wantText(t, string(narrow.next(t).Params), `"notifications":{"t/end":true}`)

		p.as(t, e, "key-of-ops").call("t/send", fmt.Sprintf(`{"text":%q}`, hookSecret)).wantResult(t, `{}`).wantNotifications(t)
		masked := string(ops.next(t).Params)
		wantText(t, masked, `"text":"***`)
		if e == modern {
			wantText(t, masked, `subscriptionId":`+ops.ID)
		}
		wantEqual(t, "what dev hears", dev.next(t).Method+" "+dev.next(t).Method, "t/undeclared t/undeclared")
		for _, listener := range []stream{ops, dev, guest, narrow} {
			wantEqual(t, "the last notification", listener.next(t).Method, "t/end")
		}
	})
}
