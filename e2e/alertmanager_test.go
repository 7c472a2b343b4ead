package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"mcpproxy/internal/publicdata"
)

// startAlertmanager runs the real program, alone and on loopback, and gives its URL.
func startAlertmanager(t *testing.T) string {
	dir := folder(t.TempDir())
	dir.write(t, "config.yml", "route: {receiver: nobody}\nreceivers: [{name: nobody}]")
	cmd := exec.CommandContext(context.Background(), needProgram(t, "prometheus-alertmanager"), "--config.file="+dir.path("config.yml"),
		"--storage.path="+dir.path("data"), "--web.listen-address=127.0.0.1:0", "--cluster.listen-address=")
	server := startProcess(t, cmd, (*process).terminate)
	var address []string
	waitUntil(t, "Alertmanager to listen", func() bool {
		address = regexp.MustCompile(`127\.0\.0\.1:[1-9]\d*`).FindStringSubmatch(server.log.String())
		return address != nil
	})
	return "http://" + address[0]
}

func TestAlertmanager(t *testing.T) {
	t.Parallel()
	document := publicdata.Glob(t, "openapi/alertmanager-v2.swagger2.yaml")[0]
	c := startProxy(t, setup{Config: exposing(document, startAlertmanager(t))}).connect(t, modern)

	silence := func(service string) string {
		now := time.Now().UTC()
		created := c.tool("postSilences", fmt.Sprintf(`{"matchers":[{"name":"service","value":%q,"isRegex":false},{"name":"zone","value":"a","isRegex":false}],
			"startsAt":%q,"endsAt":%q,"createdBy":"e2e","comment":"planned <work> & more"}`,
			service, now.Format(time.RFC3339), now.Add(time.Hour).Format(time.RFC3339)))
		var result struct{ StructuredContent struct{ SilenceID string } }
		must(t, json.Unmarshal(created.wantResult(t, `{}`).Result, &result))
		if result.StructuredContent.SilenceID == "" {
			t.Fatalf("no id in %s", created.Result)
		}
		return result.StructuredContent.SilenceID
	}
	silence("other")
	id := silence("shop & pay")
	byID := fmt.Sprintf(`{"silenceID":%q}`, id)

	c.tool("getSilences", `{"filter":["service=\"shop & pay\"","zone=\"a\""]}`).wantResult(t, fmt.Sprintf(`{"structuredContent":{"result":[{"id":%q}]}}`, id))
	c.tool("getSilence", byID).wantResult(t, `{"structuredContent":{"comment":"planned <work> & more","status":{"state":"active"}}}`)
	wantNoText(t, string(c.tool("deleteSilence", byID).wantResult(t, `{}`).Result), "isError")
	c.tool("getSilence", byID).wantResult(t, `{"structuredContent":{"status":{"state":"expired"}}}`)

	c.tool("getSilences", `{"filter":["=\""]}`).wantToolError(t, "answered 400", "matcher")
	c.tool("getSilence", `{"silenceID":"00000000-0000-4000-8000-000000000000"}`).wantToolError(t, "answered 404")
}
