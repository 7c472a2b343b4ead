package server_test

import (
	"net/http"
	"strings"
	"testing"
)

func TestBadMessagesAreRefused(t *testing.T) {
	r := start(t, shop+"server: {limits: {message_bytes: 2KiB}}")
	r.post(`{"jsonrpc":`).wantStatus(400).want("-32700")
	r.post(request(7, "acme/whoami", `{"a":"`+strings.Repeat("x", 4096)+`"}`)).wantStatus(413).want(`"id":7`, "message_bytes")
	r.post(listenRequest("{}")).wantStatus(400).want("-32020")
	r.send(http.MethodGet, nil).wantStatus(405)
}

func TestASessionIsItsCallersOnEveryReplica(t *testing.T) {
	a := start(t, shop+withKeys)
	b := startOn(t, a.store, shop+withKeys)
	session, ping := a.openSession("X-Api-Key", aliceKey), request(2, "ping", "{}")
	b.post(ping, session...).want(`"result":{}`)
	b.post(ping, append(session, "X-Api-Key", bobKey)...).wantStatus(404)

	stream := a.send(http.MethodGet, nil, session...).wantStatus(200)
	b.send(http.MethodDelete, nil, session...).wantStatus(204)
	stream.wantEnd()
	a.post(ping, session...).wantStatus(404)
}

func TestSessionsAreLimited(t *testing.T) {
	r := start(t, shop+"server: {limits: {sessions: 1}}")
	r.openSession()
	r.post(request(1, "initialize", initialize)).want(`"code":503`, "no more room for sessions")
}

func TestABatchAnswersEachMember(t *testing.T) {
	r := start(t, shop)
	r.post("["+request(1, "ping", "{}")+`,{"id":2},`+cancelled(9)+"]", r.openSession()...).want(`"id":1,"result":{}`, `"id":2,"error"`)
}

func TestAnAnswerMayComeToAnotherReplica(t *testing.T) {
	a := start(t, shop)
	b := startOn(t, a.store, shop)
	session := a.openSession()
	call := a.post(request(2, "tools/call", `{"name":"where"}`), session...)
	answer := call.answerRoots()
	b.post(strings.Replace(answer, "work", "other", 1), b.openSession()...).wantStatus(202) // another session's is dropped
	b.post(answer, session...).wantStatus(202)
	call.want("file:///work")
}

func TestAnUnansweredQuestionIsWithdrawn(t *testing.T) {
	r := start(t, shop+"server: {limits: {ask_wait: 20ms}}")
	r.post(request(2, "tools/call", `{"name":"where"}`), r.openSession()...).want("roots/list").want("notifications/cancelled").want("ask_wait")
}

func TestACancelIsAdmittedWhenCallsAreNot(t *testing.T) {
	a := start(t, shop+"server: {limits: {in_flight: 1}}")
	session := a.openSession()
	a.awaitInFlight(0)
	call := a.post(request(2, "tools/call", `{"name":"where"}`), session...).want("roots/list")
	a.post(request(3, "ping", "{}"), session...).want(`"code":503`, "in_flight")
	a.post(cancelled(2), session...).wantStatus(202)
	call.want("notifications/cancelled").wantEnd()
	a.awaitInFlight(0)
}
