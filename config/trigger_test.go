package config_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"mcpproxy/config"
)

func TestNextTick(t *testing.T) {
	after := time.Date(2030, 7, 1, 10, 2, 3, 0, time.UTC).In(time.FixedZone("the machine's", 5*3600+1800))
	for schedule, want := range map[string]string{
		`every: 5m`:         "2030-07-01T10:05:00Z",
		`cron: "0 3 * * *"`: "2030-07-02T03:00:00Z",
		`cron: "@daily"`:    "2030-07-02T00:00:00Z",
		`cron: "0 3 * * *", timezone: Europe/Paris`: "2030-07-02T01:00:00Z",
	} {
		file := filepath.Join(t.TempDir(), "mcpproxy.yaml")
		if err := os.WriteFile(file, []byte("triggers: {t: {respond: 1, "+schedule+"}}"), 0o600); err != nil {
			t.Fatal(err)
		}
		cfg, _, problems := config.Load(config.Options{Files: []string{file}})
		if problems != nil {
			t.Fatal(problems)
		}
		if got := cfg.Triggers[0].Value.NextTick(after).UTC().Format(time.RFC3339); got != want {
			t.Errorf("%s: got %s, want %s", schedule, got, want)
		}
	}
}
