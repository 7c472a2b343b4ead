package e2e

import "testing"

const (
	outboundSecrets = `
secrets: {token: {env: UNSET_TOKEN}, key: {file: missing.txt}}
upstreams:
  api:
    type: http
    url: ${{ env.UNSET_URL }}
    headers: {X-Key: "${{ secrets.key }}", X-Region: "${{ env.UNSET_REGION }}"}
    tls: {cert: missing.pem, key: missing.key}
methods:
  acme/get:
    result: {ok: {const: true}}
    http: {upstream: api, path: /, query: {token: "${{ secrets.token }}"}}
`
	inboundSecret = `
secrets: {key: {env: UNSET_KEY}}
auth: {api_keys: {ann: "${{ secrets.key }}"}}
triggers: {hook: {webhook: {bearer: "${{ secrets.key }}"}, respond: 1}}
methods: {acme/get: {respond: {ok: true}}}
`
	oneTest = "tests: [{name: gets, call: acme/get, expect: {result: {ok: true}}}]\n"
)

func TestSecretIsNeededOnlyWhereItIsUsed(t *testing.T) {
	t.Parallel()
	outbound, inbound := setup{Config: outboundSecrets}, setup{Config: inboundSecret}
	startProxy(t, setup{Config: outboundSecrets, Args: []string{"--mock"}}).connect(t, modern).call("acme/get", "").wantResult(t, `{"ok":true}`)
	wantText(t, runCLI(t, outbound, "call", "--mock", "acme/get").wantExit(t, 0).Stdout, "true")
	for _, args := range [][]string{{"check"}, {"serve"}, {"serve", "--stdio"}, {"serve", "--mock=acme/get"}} {
		wantText(t, runCLI(t, outbound, args...).wantExit(t, 1).Stderr, "UNSET_TOKEN", "missing.txt", "UNSET_URL")
	}

	_, c := dialStdio(t, inbound, modern)
	c.call("acme/get", "").wantResult(t, `{"ok":true}`)
	wantText(t, runCLI(t, inbound, "serve", "--mock").wantExit(t, 1).Stderr, "UNSET_KEY")

	runCLI(t, setup{Config: inboundSecret + oneTest + `store: {redis: "${{ env.UNSET_REDIS }}"}`}, "test").wantExit(t, 0)
	runCLI(t, setup{Config: outboundSecrets + "tests: [{name: gets, call: acme/get, upstreams: {api: [{json: {ok: true}}]}, expect: {result: {ok: true}}}]"}, "test").wantExit(t, 0)
}

func TestStandInGuardsNoWebhookOfAPack(t *testing.T) {
	t.Parallel()
	s := setup{
		Config: "secrets: {key: {env: UNSET_KEY}}\nuse: [{pack: ./hook.yaml, with: {key: \"${{ secrets.key }}\"}}]\n",
		Files: map[string]string{"hook.yaml": `
pack: {description: A webhook., params: {key: string}}
triggers: {hook: {webhook: {bearer: "${{ with.key }}"}, respond: 1}}
`},
	}
	wantText(t, runCLI(t, s, "serve", "--mock").wantExit(t, 1).Stderr, "needs with.key, which is unset")
}
