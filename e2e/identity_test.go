package e2e

import (
	"encoding/json"
	"testing"
)

const channelServer = `
server:
  name: alerts
  version: 2.0.0
  title: Build alerts
  description: Tells of failed builds.
  icons: [{src: "https://example.com/bell.png", mimeType: image/png, sizes: [48x48]}]
  website_url: https://example.com/alerts
  experimental:
    claude/channel: {}
    acme/batching: {size: 10}
extensions:
  com.example/channel: {}
notifications:
  notifications/claude/channel:
    extension: com.example/channel
    params: {content: string, meta: object}
tools:
  report:
    params: {build: string}
    steps:
      - notify:
          method: notifications/claude/channel
          params: {content: "Build ${{ params.build }} failed", meta: {severity: high}}
    respond: sent
`

func TestServerIdentityAndExperimentalCapabilities(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		c := startProxy(t, setup{Config: channelServer}).dial(t, e)
		var opened struct {
			ServerInfo json.RawMessage
			Meta       struct {
				ServerInfo json.RawMessage `json:"io.modelcontextprotocol/serverInfo"`
			} `json:"_meta"`
			Capabilities struct{ Experimental json.RawMessage }
		}
		info := &opened.ServerInfo
		if e == modern {
			info = &opened.Meta.ServerInfo
			must(t, json.Unmarshal(c.call("server/discover", "").wantResult(t, `{}`).Result, &opened))
		} else {
			must(t, json.Unmarshal(c.initialize().Result, &opened))
		}
		wantExactJSON(t, *info, `{"name":"alerts","version":"2.0.0","title":"Build alerts","description":"Tells of failed builds.",
			"icons":[{"src":"https://example.com/bell.png","mimeType":"image/png","sizes":["48x48"]}],"websiteUrl":"https://example.com/alerts"}`)
		wantExactJSON(t, opened.Capabilities.Experimental, `{"claude/channel":{},"acme/batching":{"size":10}}`)
	})
}

func TestChannelNotification(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		_, c := w.start(t, setup{Config: channelServer})
		c.tool("report", `{"build":"17"}`).
			wantNotifications(t, `{"method":"notifications/claude/channel","params":{"content":"Build 17 failed","meta":{"severity":"high"}}}`).
			wantSaid(t, "sent")
	})
}
