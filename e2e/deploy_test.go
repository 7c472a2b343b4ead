package e2e

import (
	"net/http"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

const deployExamples = repoRoot + "/examples/deploy/"

func TestDeployExamplesServe(t *testing.T) {
	t.Parallel()
	var configMap struct{ Data map[string]string }
	must(t, yaml.NewDecoder(strings.NewReader(readFile(t, deployExamples+"kubernetes.yaml"))).Decode(&configMap))
	for host, config := range map[string]string{
		"localhost:8080":                        readFile(t, deployExamples+"config/"+configName),
		"mcpproxy.tools.svc.cluster.local:8080": configMap.Data[configName],
	} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			const key = "0123456789abcdef0123456789abcdef"
			// The fleet's own Redis and addresses take the place of those in the config.
			s := setup{Config: config, Env: []string{"API_KEY=" + key, "REDIS_URL=redis://127.0.0.1", "MCPPROXY_SERVER__DRAIN_DELAY=0s"}}
			wantNoText(t, runCLI(t, s, "check").wantExit(t, 0).Stderr, "warning")
			c := startFleet(t, s).balanced(t).dial(t, modern)
			c.Header.Set("Host", host)
			wantEqual(t, "the status with no key", c.start("example/count", `{}`).reply(t).Status, http.StatusUnauthorized)
			c.Header.Set("X-Api-Key", key)
			c.call("example/count", `{}`).wantResult(t, `{"calls":1}`)
			c.call("example/count", `{}`).wantResult(t, `{"calls":2}`)
		})
	}
}
