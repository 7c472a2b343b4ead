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

// Anyone could guess a stand-in, so no way of reading one may bring it into a part that is in use.
func TestStandInIsNeverUsed(t *testing.T) {
	t.Parallel()
	const secret = "secrets: {key: {env: UNSET_KEY}}\n"
	const pack = "pack: {description: A pack., params: {key: string}}\n"
	files := map[string]string{
		"hook.yaml":  pack + `triggers: {hook: {webhook: {bearer: "${{ with.key }}"}, respond: 1}}`,
		"outer.yaml": pack + `use: [{pack: ./hook.yaml, with: {key: "${{ upper(with.key) }}"}}]`,
		"guard.yaml": pack + `methods: {a/get: {allow: caller.id == with.key, respond: {}}}`,
		"whole.yaml": pack + `methods: {a/get: {respond: "${{ with }}"}}`,
		"calls.yaml": pack + `upstreams: {api: {type: http, url: "http://127.0.0.1:1", headers: {X-Key: "${{ with.key }}"}}}` +
			"\nmethods: {a/get: {http: {upstream: api, path: /}}}",
	}
	for config, want := range map[string]string{
		`auth: {api_keys: {ann: '${{ secrets[ "key" ] }}'}}`:                   "auth.api_keys.ann.key: secrets.key is needed here, but the variable UNSET_KEY is not set",
		`admin: {token: "${{ (secrets).key }}"}`:                               "secrets.key is needed here",
		`use: [{pack: ./hook.yaml, with: {key: "${{ secrets.key }}"}}]`:        "with.key is needed here",
		`use: [{pack: ./hook.yaml, with: {key: "${{ upper(secrets.key) }}"}}]`: "with.key is needed here",
		`use: [{pack: ./outer.yaml, with: {key: "${{ env.UNSET_KEY }}"}}]`:     "with.key is needed here",
		`use: [{pack: ./guard.yaml, with: {key: "${{ env.UNSET_KEY }}"}}]`:     "with.key is needed here",
		`use: [{pack: ./whole.yaml, with: {key: "${{ env.UNSET_KEY }}"}}]`:     "with.key is needed here",
	} {
		wantText(t, runCLI(t, setup{Config: secret + config, Files: files}, "serve", "--mock").wantExit(t, 1).Stderr, want)
	}
	outbound := setup{Config: secret + `use: [{pack: ./calls.yaml, with: {key: "${{ secrets.key }}"}}]`, Files: files}
	runCLI(t, outbound, "call", "--mock", "a/get").wantExit(t, 0)
	wantText(t, runCLI(t, outbound, "call", "a/get").wantExit(t, 1).Stderr, "UNSET_KEY")
	runCLI(t, setup{Config: `use: [{pack: ./guard.yaml, with: {key: "${{ env.UNSET_KEY }}"}}]`, Files: files}, "describe").wantExit(t, 0)
}
