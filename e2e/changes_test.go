package e2e

import (
	"context"
	"net/http"
	"regexp"
	"testing"
)

const (
	toolsChanged = "notifications/tools/list_changed"
	oneTool      = "tools:\n  added: {respond: hello}\n"
)

func TestToolListChanged(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		p, c := w.start(t, setup{Config: versioned(0)})
		notices := c.listen(`{"toolsListChanged":true}`)
		want := `{"method":"` + toolsChanged + `"}`
		if w.era == modern {
			want = `{"method":"` + toolsChanged + `","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":` + notices.ID + `}}}`
		}

		p.replace(t, configName, versioned(0)+oneTool)
		wantJSON(t, toJSON(notices.next(t)), want)
		c.call("tools/list", "").wantResult(t, `{"tools":[{"name":"added"}]}`)

		p.replace(t, configName, versioned(0))
		wantJSON(t, toJSON(notices.next(t)), want)
		c.call("tools/list", "").wantResult(t, `{"tools":[]}`)
	})
}

func TestOnlyWantedChangesAreAnnounced(t *testing.T) {
	t.Parallel()
	needUnix(t)
	p := startProxy(t, setup{Config: versioned(0)})
	uninterested := p.connect(t, modern).listen(`{"toolsListChanged":false}`)
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, versioned(0)+oneTool) })

	session := p.connect(t, legacy)
	get, subscription := session.listen(""), p.connect(t, modern).listen(`{"toolsListChanged":true}`)
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, versioned(1)+oneTool) })

	session.request(http.MethodDelete, "").reply(t)
	get.wantSilence(t)
	p.terminate()
	uninterested.reply(t).wantNotifications(t)
	subscription.reply(t).wantNotifications(t)
}

func TestTypeScriptClientHearsOfNewTools(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		session, dir := w.session(t, setup{Config: versioned(0)})
		ready := sdkRequest("test/version", `{}`) // the legacy client opens its stream meanwhile
		if w.era == modern {
			ready = sdkOp{Op: "listen", Params: []byte(`{"toolsListChanged":true}`)}
		}
		session.Ops = []sdkOp{
			ready,
			{Op: "listTools"},
			{Op: "writeFile", Params: toJSON(map[string]string{"path": dir.path(configName), "text": oneTool})},
			{Op: "waitFor", Method: toolsChanged},
			{Op: "listTools"},
		}
		report := runSDK(t, session)[0]
		// A session keeps its capabilities, so it is told of tools even while there are none.
		wantJSON(t, report.Capabilities, `{"tools":{"listChanged":true}}`)
		for i, outcome := range report.Outcomes {
			wantEqual(t, "the error of "+session.Ops[i].Op, outcome.Error, nil)
		}
		report.Outcomes[1].wantResult(t, `{"tools":[]}`)
		report.Outcomes[4].wantResult(t, `{"tools":[{"name":"added"}]}`)
	})
}

func TestReloadAdvertisesNewExtensions(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: versioned(0)})
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, example(t, "search.yaml")) })
	p.dial(t, modern).call("server/discover", "").wantResult(t, `{"capabilities":`+featureFlags+`}`)
	p.dial(t, legacy).initialize().wantResult(t, `{"capabilities":`+featureFlags+`}`)
}

func TestSettingThatNeedsARestartIsNamed(t *testing.T) {
	t.Parallel()
	listening := func(address string) string { return "server: {listen: \"" + address + "\"}" }
	cmd := setup{Config: listening("127.0.0.1:0") + versioned(0)}.command(context.Background(), t, "serve")
	p := runProxy(t, cmd)
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, listening("localhost:0")+versioned(1)) })
	wantVersion(p.connect(t, modern), 1)
	waitUntil(t, "the log to ask for a restart", func() bool { return regexp.MustCompile(`restart.*listen|listen.*restart`).MatchString(p.log.String()) })
}
