//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const realSendersConfig = `
secrets: {hook: {env: HOOK_SECRET}}
tools:
  next_event: {task: true, steps: [{state: {wait: event, shared: true}, as: about}], respond: {about: "${{ about }}"}}
triggers:
  alerts:
    webhook: {bearer: "${{ secrets.hook }}"}
    steps:
      - notify: {method: acme/event, params: {about: "${{ params.alerts[0].labels.alertname }}"}, to: all}
      - state: {set: event, value: "${{ params.alerts[0].labels.alertname }}", shared: true}
  issues:
    webhook: {hmac_sha256: "${{ secrets.hook }}", header: X-Gitea-Signature}
    dedupe: request.headers["x-gitea-delivery"]
    steps:
      - notify: {method: acme/event, params: {about: "${{ params.issue.title }}"}, to: all}
      - state: {set: event, value: "${{ params.issue.title }}", shared: true}
`

// wantEventOnOtherReplica has send cause a delivery to one replica, which clients of both eras must hear of on the other.
// It must also complete a task that waits there.
func wantEventOnOtherReplica(t *testing.T, about string, send func(receiver *proxy)) {
	f := startFleet(t, setup{Config: realSendersConfig, Env: hookEnv})
	listeners := []stream{f.b.connect(t, modern).listen(`{"acme/event":true}`), f.b.connect(t, legacy).listen("")}
	c := f.b.polling(t)
	id := c.tool("next_event", `{}`).polled(t).TaskID
	send(f.a)
	wantJSON(t, c.pollToEnd(id).Result.StructuredContent, fmt.Sprintf(`{"about":%q}`, about))
	for _, listener := range listeners {
		wantJSON(t, toJSON(listener.next(t)), fmt.Sprintf(`{"method":"acme/event","params":{"about":%q}}`, about))
	}
	wantText(t, f.a.waitLog(t, "call", 1), `"caller":"trigger:`, `"code":0`)
}

func TestAlertmanagerWebhook(t *testing.T) {
	t.Parallel()
	program := needProgram(t, "prometheus-alertmanager")
	wantEventOnOtherReplica(t, "DiskFull", func(receiver *proxy) {
		dir := folder(t.TempDir())
		dir.write(t, "config.yml", fmt.Sprintf(`
route: {receiver: proxy, group_wait: 0s}
receivers:
  - name: proxy
    webhook_configs: [{url: %q, http_config: {authorization: {credentials: %q}}}]
`, receiver.hookURL("alerts"), hookSecret))
		server := startProcess(t, exec.CommandContext(context.Background(), program, "--config.file="+dir.path("config.yml"),
			"--storage.path="+dir.path("data"), "--web.listen-address=127.0.0.1:0", "--cluster.listen-address="), (*process).terminate)
		var address string
		waitUntil(t, "Alertmanager to listen", func() bool {
			address = regexp.MustCompile(`127\.0\.0\.1:[1-9]\d*`).FindString(server.log.String())
			return address != ""
		})
		response, err := http.Post("http://"+address+"/api/v2/alerts", "application/json", strings.NewReader(`[{"labels":{"alertname":"DiskFull"}}]`))
		must(t, err)
		must(t, response.Body.Close())
		wantEqual(t, "Alertmanager's status", response.StatusCode, http.StatusOK)
	})
}

func TestGiteaWebhook(t *testing.T) {
	t.Parallel()
	g := startGitea(t)
	wantEventOnOtherReplica(t, "Crash <on> start & é", func(receiver *proxy) {
		g.request(t, http.MethodPost, "/api/v1/user/repos", `{"name":"shop"}`, http.StatusCreated)
		g.request(t, http.MethodPost, "/api/v1/repos/operator/shop/hooks", fmt.Sprintf(
			`{"type":"gitea","active":true,"events":["issues"],"config":{"url":%q,"content_type":"json","secret":%q}}`, receiver.hookURL("issues"), hookSecret), http.StatusCreated)
		g.request(t, http.MethodPost, "/api/v1/repos/operator/shop/issues", `{"title":"Crash <on> start & é"}`, http.StatusCreated)
	})
}
