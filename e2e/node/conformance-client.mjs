// The client that `conformance client` tests: it turns a scenario into a config and runs of `mcpproxy call`.
// Usage: node conformance-client.mjs BINARY SERVER_URL
import {spawnSync} from 'node:child_process';
import {mkdtempSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';

const [binary, url] = process.argv.slice(2);
const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');
const modern = process.env.MCP_CONFORMANCE_PROTOCOL_VERSION >= '2026-07-28';

function auth() {
  const {client_id, client_secret, private_key_pem: private_key} = context;
  if (scenario.startsWith('auth/client-credentials')) return {oauth2: {client_id, client_secret, private_key}};
  if (scenario.startsWith('auth/')) return {sign_in: {client_id, client_secret, client_metadata_url: 'https://conformance-test.local/client-metadata.json'}};
}

const folder = mkdtempSync(join(tmpdir(), 'conformance-client-'));
process.on('exit', () => rmSync(folder, {recursive: true}));
const config = join(folder, 'mcpproxy.json');
writeFileSync(config, JSON.stringify({
  store: 'memory',
  upstreams: {server: {type: 'mcp', url, protocol: modern ? undefined : 'legacy', auth: auth(), expose: 'all'}},
}));

// Input has the lines that a person would type in answer to questions.
function call(name, params = {}, input = '') {
  const run = spawnSync(binary, ['call', '-c', config, name, JSON.stringify(params)], {
    input, encoding: 'utf8', stdio: ['pipe', 'pipe', 'inherit'],
    env: {...process.env, BROWSER: `node ${join(import.meta.dirname, 'browser.mjs')}`},
  });
  if (run.status !== 0) process.exit(1);
  return JSON.parse(run.stdout);
}

const callEachTool = input => call('tools/list').tools.forEach(tool => call(tool.name, {}, input));
const scripts = {
  'tools_call': () => call('add_numbers', {a: 2, b: 3}),
  'sse-retry': () => call('test_reconnection'),
  'elicitation-sep1034-client-defaults': () => call('test_client_elicitation_defaults', {}, '\n'.repeat(10)),
  'sep-2322-client-request-state': () => callEachTool('y\n'.repeat(10)),
  'http-custom-headers': () => context.toolCalls.forEach(tool => call(tool.name, tool.arguments)),
  'http-invalid-tool-headers': () => callEachTool(),
  'http-standard-headers': () => {
    callEachTool();
    call('resources/list').resources.forEach(resource => call(resource.uri));
    call('prompts/list').prompts.forEach(prompt => call(prompt.name));
  },
};
(scripts[scenario] ?? (() => call(scenario.startsWith('auth/') ? 'test-tool' : 'tools/list')))();
