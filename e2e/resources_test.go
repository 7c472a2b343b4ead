package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestListsComeInPages(t *testing.T) {
	t.Parallel()
	var config strings.Builder
	config.WriteString("prompts:\n")
	for i := 1002; i > 0; i-- {
		fmt.Fprintf(&config, "  p%d: {respond: hi}\n", i)
	}
	p := startProxy(t, setup{Config: config.String()})
	eachEra(t, func(t *testing.T, e era) {
		c := p.connect(t, e)
		var first struct {
			Prompts    []struct{ Name string }
			NextCursor string
		}
		must(t, json.Unmarshal(c.call("prompts/list", "").wantResult(t, `{}`).Result, &first))
		wantEqual(t, "the size of a page", len(first.Prompts), 1000)
		cursor := fmt.Sprintf(`{"cursor":%q}`, first.NextCursor)
		last := c.call("prompts/list", cursor).wantResult(t, `{"prompts":[{"name":"p2"},{"name":"p1"}]}`)
		wantNoText(t, string(last.Result), "nextCursor")
		c.call("tools/list", cursor).wantError(t, -32602, "cursor")
		c.call("prompts/list", `{"cursor":"made-up"}`).wantError(t, -32602, "cursor")
		c.call("prompts/list", `{"cursor":7}`).wantError(t, -32602, "cursor")
	})
}

func TestSubscriptions(t *testing.T) {
	t.Parallel()
	const config = `
data:
  motto: ${{ file("motto.txt") }}
resources:
  doc://guide: {respond: '${{ file("guide.md") }}'}
  doc://motto: {respond: "${{ data.motto }}"}
  doc://other: {respond: '${{ file("other.md") }}'}
  item://{id}: {respond: "${{ params.id }}"}
tools:
  touch:
    steps:
      - notify: {method: notifications/resources/updated, params: {uri: "${{ params.uri }}"}}
    respond: done
`
	eachWire(t, func(t *testing.T, w wire) {
		p, c := w.start(t, setup{Config: config, Files: map[string]string{"guide.md": "one", "other.md": "one", "motto.txt": "one"}})
		uris := []string{"doc://guide", "doc://motto", "item://1", "item://2"}
		notices := c.listen(`{"promptsListChanged":true,"resourcesListChanged":true,"resourceSubscriptions":` + string(toJSON(uris)) + `}`)
		if w.era != modern {
			for _, uri := range uris {
				c.call("resources/subscribe", `{"uri":"`+uri+`"}`).wantResult(t, `{}`)
			}
			c.call("resources/subscribe", `{"uri":"doc://absent"}`).wantError(t, -32002)
		}
		// Over stdio a notice may come before or after the response of the call that caused it.
		var early []message
		touch := func(uri string) { early = append(early, c.tool("touch", `{"uri":"`+uri+`"}`).Notifications...) }
		wantNotice := func(want string) {
			t.Helper()
			if len(early) == 0 {
				early = append(early, notices.next(t))
			}
			wantJSON(t, toJSON(early[0]), want)
			early = early[1:]
		}
		updated := func(uri string) string {
			return `{"method":"notifications/resources/updated","params":{"uri":"` + uri + `"}}`
		}

		p.expectLog(t, "reloaded", func() { p.replace(t, "other.md", "two") })
		p.replace(t, "guide.md", "two")
		wantNotice(updated("doc://guide"))
		c.call("resources/read", `{"uri":"doc://guide"}`).wantResult(t, `{"contents":[{"text":"two"}]}`)
		p.replace(t, "motto.txt", "two")
		wantNotice(updated("doc://motto"))

		touch("item://3")
		touch("item://1")
		wantNotice(updated("item://1"))
		if w.era != modern {
			c.call("resources/unsubscribe", `{"uri":"item://1"}`).wantResult(t, `{}`)
			touch("item://1")
		}
		touch("item://2")
		wantNotice(updated("item://2"))

		withPrompt := config + "prompts: {new: {respond: hi}}\n"
		p.replace(t, configName, withPrompt)
		wantNotice(`{"method":"notifications/prompts/list_changed"}`)
		p.replace(t, configName, strings.Replace(withPrompt, "doc://other", "doc://renamed", 1))
		wantNotice(`{"method":"notifications/resources/list_changed"}`)
	})
}
