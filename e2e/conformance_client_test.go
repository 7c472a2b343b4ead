package e2e

import (
	"context"
	"fmt"
	"testing"
)

// TestClientConformance runs the official suite's servers against the proxy as their client. A warning counts as a failure.
func TestClientConformance(t *testing.T) {
	for revision, count := range map[era]int{modern: 32, legacy: 18} {
		t.Run(revision.String(), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 6*hangTimeout)
			defer cancel()
			driver, results := nodeCommand(ctx, t, "conformance-client.mjs", binary).Args, t.TempDir()
			run := runToEnd(t, nodeCommand(ctx, t, conformanceSuite+"dist/index.js", "client", "--requirements", string(revision),
				"--command", fmt.Sprintf("%q %q %q", driver[0], driver[1], driver[2]), "--timeout", "90000", "--output-dir", results))
			required := requiredScenarios(t, revision, "client")
			wantEqual(t, "the number of required scenarios", len(required), count)
			for _, scenario := range append(required, "auth/client-credentials-basic", "auth/client-credentials-jwt") {
				checkScenario(t, results, scenario)
			}
			run.wantExit(t, 0)
		})
	}
}
