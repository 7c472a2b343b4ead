package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

const batchRevision era = "2025-03-26"

// postBatch gives the status and the JSON body of the answer to a batch.
func (c *client) postBatch(members ...string) (int, []byte) {
	c.t.Helper()
	request, err := http.NewRequestWithContext(testContext(c.t), http.MethodPost, c.http.URL, strings.NewReader("["+strings.Join(members, ",")+"]"))
	must(c.t, err)
	request.Header = c.Header.Clone()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	response, err := c.http.HTTP.RoundTrip(request)
	must(c.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	must(c.t, err)
	return response.StatusCode, body
}

func TestBatches(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: stateConfig + "notifications:\n  s/bump: {steps: [{state: {incr: count}}]}\n"})
	c := p.connect(t, batchRevision)
	bump, ping := c.encode("", "s/bump", ""), c.encode("1", "ping", "")

	status, body := c.postBatch(bump, c.encode(`"a"`, "s/get", `{"k":"count"}`), c.encode("2", "s/absent", ""), "7", c.encode("3", "initialize", "{}"))
	wantEqual(t, "the status", status, http.StatusOK)
	wantJSON(t, body, `[{"id":"a","result":{"v":[11]}},{"id":2,"error":{"code":-32601}},{"error":{"code":-32600}},{"id":3,"error":{"code":-32600}}]`)

	status, body = c.postBatch(bump, bump)
	wantEqual(t, "the status for notifications", status, http.StatusAccepted)
	wantEqual(t, "their answer", string(body), "")
	c.wantState("get", "count", "13")

	refused := func(c *client, reason string, members ...string) {
		t.Helper()
		status, body := c.postBatch(members...)
		wantEqual(t, "the status of a refusal", status, http.StatusBadRequest)
		wantText(t, string(body), "-32600", reason)
	}
	refused(c, "1 to 100")
	refused(c, "1 to 100", strings.Repeat(ping+",", 100)+ping)
	refused(p.connect(t, legacy), "2025-03-26", ping)
	refused(p.connect(t, "2024-11-05"), "2025-03-26", ping)
}

func TestBatchOverStdio(t *testing.T) {
	t.Parallel()
	cmd := setup{Config: stateConfig}.command(testContext(t), t, "serve", "--stdio")
	c := &client{era: batchRevision}
	cmd.Stdin = strings.NewReader(c.encode("0", "initialize", `{"protocolVersion":"2025-03-26","capabilities":{},"clientInfo":`+clientInfo+`}`) +
		"\n[" + c.encode("1", "ping", "") + "," + c.encode("2", "s/get", `{"k":"count"}`) + "]\n")
	_, batch, _ := strings.Cut(runToEnd(t, cmd).wantExit(t, 0).Stdout, "\n")
	wantJSON(t, []byte(batch), `[{"id":1,"result":{}},{"id":2,"result":{"v":[10]}}]`)
}
