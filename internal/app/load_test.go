package app

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestChecksOfCredentialsAndAddresses(t *testing.T) {
	for _, c := range []struct {
		text, want string
		refused    bool
	}{
		{`auth: {api_keys: {ci: too-short}}`, "warning: auth.api_keys.ci has under 16", false},
		{`server: {secret_key: too-short}`, "warning: server.secret_key has under 16", false},
		{`admin: {listen: "127.0.0.1:9090", token: too-short}`, "warning: admin.token has under 16", false},
		{`admin: {listen: "0.0.0.0:9090", token: too-short}`, "admin.token has under 16", true},
		{`admin: {token: ""}`, "not empty", true},
		{`auth: {api_keys: {anonymous: "0123456789abcdef"}}`, "a caller with no credential", true},
		{`admin: {listen: "127.0.0.1:8080"}`, "the same as server.listen", true},
		{`admin: {listen: "9191"}`, "as in 127.0.0.1:9191", true},
		{`{server: {listen: "127.0.0.1:0"}, admin: {listen: "127.0.0.1:0", token: "0123456789abcdef"}}`, "", false},
		{`methods: {a/b: {respond: 1, rate_limit: {requests: 0, per: 1s}}}`, "more than zero", true},
	} {
		path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
		must(t, os.WriteFile(path, []byte(c.text), 0o600))
		loaded := Load(Source{Files: []string{path}})
		loaded.CheckPorts()
		got := loaded.Report()
		if (loaded.Err() != nil) != c.refused || !strings.Contains(got, c.want) || c.want == "" && got != "" ||
			strings.Contains(got, "too-short") || strings.Contains(got, "default") {
			t.Errorf("%s: want %q and refused %v, got:\n%s", c.text, c.want, c.refused, got)
		}
	}
}
