package e2e

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const conformanceSuite = "node_modules/@modelcontextprotocol/conformance/"

// conformanceRuns says how many server scenarios each revision requires, and which unscored ones must pass too.
var conformanceRuns = []struct {
	revision era
	required int
	unscored []string
}{
	{modern, 37, []string{"json-schema-2020-12", "http-header-validation", "http-custom-header-server-validation"}},
	{legacy, 30, []string{"json-schema-2020-12", "server-session-lifecycle"}},
}

func TestConformance(t *testing.T) {
	t.Parallel()
	checkConformance(t, startProxy(t, setup{Config: example(t, "conformance.yaml")}).URL, taskScenarios)
}

// taskScenarios are those of the tasks extension. The suite has a tenth, tasks-status-notifications, in which it checks nothing yet.
var taskScenarios = []string{
	"tasks-lifecycle", "tasks-capability-negotiation", "tasks-wire-fields", "tasks-request-state-removal", "tasks-mrtr-input",
	"tasks-request-headers", "tasks-dispatch-and-envelope", "tasks-required-task-error", "tasks-mrtr-composition",
}

// checkConformance runs the official suite in both eras, or only some, against a loopback URL that serves the routes of
// conformance.yaml. A warning counts as a failure. MoreModern names scenarios that must pass too. It returns when both runs have ended.
func checkConformance(t *testing.T, url string, moreModern []string, only ...era) {
	for _, run := range conformanceRuns {
		if len(only) > 0 && !slices.Contains(only, run.revision) {
			continue
		}
		t.Run(run.revision.String(), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 6*hangTimeout)
			defer cancel()
			results := t.TempDir()
			runToEnd(t, nodeCommand(ctx, t, conformanceSuite+"dist/index.js",
				"server", "--url", url, "--requirements", string(run.revision), "--output-dir", results))
			required := requiredScenarios(t, run.revision, "server")
			wantEqual(t, "the number of required scenarios", len(required), run.required)
			if run.revision == modern {
				required = append(required, moreModern...)
			}
			for _, scenario := range append(required, run.unscored...) {
				checkScenario(t, results, "server-"+scenario)
			}
		})
	}
}

// requiredScenarios reads the suite's own list for a role, which is server or client.
func requiredScenarios(t *testing.T, revision era, role string) (names []string) {
	text := readFile(t, filepath.Join("node", conformanceSuite, "requirements", string(revision)+".yaml"))
	_, text, _ = strings.Cut(text, "\n"+role+":")
	text = regexp.MustCompile(`(?m)^\w+:`).Split(text, 2)[0]
	for _, match := range regexp.MustCompile(`(?m)^ +- (\S+)`).FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

func checkScenario(t *testing.T, results, scenario string) {
	t.Helper()
	// The folder's name ends in the time of the run.
	paths, err := filepath.Glob(filepath.Join(results, scenario+"-????-??-??T*", "checks.json"))
	if err != nil || len(paths) != 1 {
		t.Errorf("%s left the results %q, want one file (%v)", scenario, paths, err)
		return
	}
	data, err := os.ReadFile(paths[0])
	must(t, err)
	var checks []struct{ ID, Status, ErrorMessage string }
	must(t, json.Unmarshal(data, &checks))
	passed := false
	for _, check := range checks {
		switch check.Status {
		case "SUCCESS":
			passed = true
		case "FAILURE", "WARNING":
			t.Errorf("%s: %s in %s: %s", scenario, check.Status, check.ID, check.ErrorMessage)
		}
	}
	if !passed {
		t.Errorf("%s passed no check", scenario)
	}
}
