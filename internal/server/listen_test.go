package server_test

import (
	"net/http"
	"strings"
	"testing"

	"mcpproxy/internal/server/subscriptions"
)

func TestAListenerHearsWhatAReloadChanges(t *testing.T) {
	r := start(t, shop)
	stream := r.listen(`{"resourceSubscriptions":["shop://terms","shop://absent"]}`).want(`"resourceSubscriptions":["shop://terms"]`)
	r.Swap(r.table(strings.Replace(shop, "first", "second", 1)), func() {})
	stream.want("notifications/resources/updated", "shop://terms")
	r.Drain()
	stream.want(`"id":1`, `"result"`).wantEnd()
}

func TestASessionHasOneStreamAmongReplicas(t *testing.T) {
	a := start(t, shop)
	b := startOn(t, a.store, shop)
	session := a.openSession()
	first := a.send(http.MethodGet, nil, session...)
	second := b.send(http.MethodGet, nil, session...)
	first.wantEnd()
	a.post(request(2, "resources/subscribe", `{"uri":"shop://terms"}`), session...).want(`"result":{}`)
	a.Announce(t.Context(), subscriptions.Updated("shop://terms"))
	second.want("notifications/resources/updated")
}

func TestAReloadEndsTheStreamOfAWithdrawnKey(t *testing.T) {
	r := start(t, shop+withKeys)
	alice := r.listen(`{"resourceSubscriptions":["shop://terms"]}`, "X-Api-Key", aliceKey).want("acknowledged")
	bob := r.listen(`{"resourceSubscriptions":["shop://terms"]}`, "X-Api-Key", bobKey).want("acknowledged")
	r.Swap(r.table(strings.NewReplacer("first", "second", bobKey, bobKey+"-new").Replace(shop+withKeys)), func() {})
	alice.want("notifications/resources/updated")
	bob.want(`"result"`).wantEnd()
}
