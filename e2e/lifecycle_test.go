package e2e

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"
)

func TestCancelReachesAnHTTPUpstream(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		g := startGate(t)
		_, c := w.start(t, g.setup(""))
		cancelled := c.start("test/held", `{"tag":"cancelled"}`)
		kept := c.start("test/held", `{"tag":"kept"}`)
		g.waitArrived(t, 2)

		c.cancel(cancelled)
		waitUntil(t, "the upstream to see the cancellation", func() bool { return g.abandoned.Load() == 1 })
		g.open()
		// Over stdio this also shows that the cancelled call is not answered.
		kept.reply(t).wantResult(t, `{"tag":"kept"}`)
		c.call("test/echo", `{"tag":"later"}`).wantResult(t, `{"tag":"later"}`)
	})
}

func TestLegacyCallIsCancelledOnlyByItsOwnSession(t *testing.T) {
	t.Parallel()
	g := startGate(t)
	p := startProxy(t, g.setup(""))
	owner, stranger := p.connect(t, legacy), p.connect(t, legacy)
	call := owner.start("test/held", `{}`)
	g.waitArrived(t, 1)

	stranger.cancel(call)
	call.drop()
	time.Sleep(300 * time.Millisecond) // time for a wrong cancellation to show
	wantEqual(t, "the number of abandoned upstream requests", g.abandoned.Load(), 0)

	owner.cancel(call)
	waitUntil(t, "the upstream to see the cancellation", func() bool { return g.abandoned.Load() == 1 })
}

func TestShutdownFinishesRunningCalls(t *testing.T) {
	t.Parallel()
	needUnix(t)
	eachWire(t, func(t *testing.T, w wire) {
		g := startGate(t)
		p, c := w.start(t, g.setup(""))
		call := c.start("test/held", `{"tag":"late"}`)
		g.waitArrived(t, 1)

		p.terminate()
		if w.stdio {
			time.Sleep(200 * time.Millisecond) // nothing shows when the signal has been seen
		} else {
			waitUntil(t, "the listener to close", func() bool { return !accepting(t, p) })
		}
		g.open()
		call.reply(t).wantResult(t, `{"tag":"late"}`)
		wantEqual(t, "the exit status", p.wait(), 0)
	})
}

func accepting(t *testing.T, p *proxy) bool {
	conn, err := net.Dial("tcp", p.host(t))
	return err == nil && conn.Close() == nil
}

func TestShutdownEndsListeningStreams(t *testing.T) {
	t.Parallel()
	needUnix(t)
	p := startProxy(t, setup{Config: quirksConfig})
	subscription := p.connect(t, modern).listen(`{"toolsListChanged":true}`)
	get := p.connect(t, legacy).listen("")

	p.terminate()
	subscription.reply(t).wantResult(t, `{"resultType":"complete","_meta":{"io.modelcontextprotocol/subscriptionId":`+subscription.ID+`}}`)
	get.wantSilence(t)
	wantEqual(t, "the exit status", p.wait(), 0)
}

func TestClosingStdinFinishesRunningCalls(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		g := startGate(t)
		p, c := startStdio(t, g.setup(""), e)
		c.listen(`{"toolsListChanged":true}`) // must not keep the process alive
		first, second := c.start("test/held", `{"tag":"late"}`), c.start("test/held", `{"tag":"late"}`)
		must(t, c.stdio.stdin.Close())
		g.waitArrived(t, 2)
		g.open()

		answers := map[string]reply{}
		for {
			m, err := first.receive()
			if errors.Is(err, errEnded) {
				break
			}
			must(t, err)
			answers[string(m.ID)] = reply{message: m}
		}
		answers[first.ID].wantResult(t, `{"tag":"late"}`)
		answers[second.ID].wantResult(t, `{"tag":"late"}`)
		wantEqual(t, "the exit status", p.wait(), 0)
	})
}

func TestEachCallIsLoggedWithoutItsParams(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: example(t, "search.yaml")})
	c := p.connect(t, modern)
	c.call("acme/search", `{"query":"confidential"}`).wantResult(t, `{}`)
	wantText(t, p.waitLog(t, "call", 1), "acme/search")
	c.call("acme/search", `{"query":["confidential"]}`).wantError(t, -32602)
	wantText(t, p.waitLog(t, "call", 2), "acme/search", "-32602")

	p.terminate()
	p.wait()
	wantEqual(t, "the number of call lines", len(p.log.lines("call")), 2)
	wantNoText(t, p.log.String(), "confidential")
	for line := range strings.Lines(p.log.String()) {
		wantJSON(t, []byte(line), `{}`)
	}
}
