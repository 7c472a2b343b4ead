package admin_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
)

const leastMemory = `
server: {limits: {memory: 16MiB}}
methods: {a/echo: {respond: {text: "${{ params.text }}"}}}
`

func TestTheJournalKeepsToItsShareOfMemory(t *testing.T) {
	p := start(t, leastMemory+"admin: {capture: true}")
	const calls = 50
	for range calls {
		p.call("a/echo", `{"text":"`+strings.Repeat("x", 10_000)+`"}`).want(http.StatusOK)
	}
	body := p.api("GET /api/calls?limit=1000", "").want(http.StatusOK).body
	var list struct {
		Count, Dropped int
		Calls          []struct{ ID int }
	}
	must(t, json.Unmarshal([]byte(body), &list))
	if len(body) > 256<<10 || list.Count < 5 || list.Count != len(list.Calls) || list.Count+list.Dropped != calls || list.Calls[0].ID != calls {
		t.Errorf("%d bytes have %+v", len(body), list)
	}
	p.api("GET /api/calls/1", "").want(http.StatusNotFound)
}

func TestTriesAndSetupsAreChargedToTheBudget(t *testing.T) {
	p := start(t, leastMemory, "*")
	p.api("POST /api/try", `{"name":"a/echo","params":{"text":"`+strings.Repeat("x", 5e6)+`"}}`).want(http.StatusRequestEntityTooLarge, "server.limits.memory")
	p.api("PUT /api/sandboxes/a", `{"state":{"k":[`+strings.Repeat("0,", 200_000)+`0]}}`).want(http.StatusRequestEntityTooLarge, "server.limits.memory")
	p.api("PUT /api/sandboxes/a", `{"state":{"k":[0]}}`).want(http.StatusOK)
	p.api("POST /api/try", `{"name":"a/echo","params":{"text":"x"}}`).want(http.StatusOK, `"text":"x"`)
}
