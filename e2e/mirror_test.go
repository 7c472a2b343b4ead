package e2e

import (
	"net/http"
	"testing"
)

func TestParamHeadersMustMatchTheBody(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: `
tools:
  route:
    params:
      zone: {type: string, optional: true, x-mcp-header: Zone}
      size: {type: integer, optional: true, x-mcp-header: Size}
      opts: {type: object, optional: true, properties: {fast: {type: boolean, x-mcp-header: Fast}}}
    respond: ran
`})
	for _, row := range []struct {
		arguments, header, value string
		served                   bool
	}{
		{`{}`, "Other", "x", true},
		{`{"zone":"eu"}`, "Zone", "eu", true},
		{`{"zone":"é"}`, "Zone", "=?base64?w6k=?=", true},
		{`{"size":42}`, "Size", "42.0", true},
		{`{"opts":{"fast":true}}`, "Fast", "true", true},
		{`{"zone":"eu"}`, "Zone", "EU", false},
		{`{"zone":"eu"}`, "Other", "eu", false},
		{`{"zone":"é"}`, "Zone", "=?base64?w6k?=", false},
		{`{}`, "Zone", "eu", false},
		{`{"size":42}`, "Size", "43", false},
		{`{"opts":{"fast":true}}`, "Fast", "false", false},
	} {
		c := p.connect(t, modern)
		c.Header.Set("Mcp-Param-"+row.header, row.value)
		r := c.tool("route", row.arguments)
		if row.served {
			r.wantSaid(t, "ran")
		} else {
			wantEqual(t, "the status", r.wantError(t, -32020, "Mcp-Param-").Status, http.StatusBadRequest)
		}
	}
	p.connect(t, legacy).tool("route", `{"zone":"eu"}`).wantSaid(t, "ran")

	bad := setup{Config: "tools:\n  t: {params: {n: {type: number, x-mcp-header: N}}, respond: hi}\n"}
	report := runCLI(t, bad, "check").wantExit(t, 1)
	wantText(t, report.Stdout+report.Stderr, "string, integer or boolean")
}
