// A captured call as text to paste: a stub for a sandbox, or a test for a config.
import {api, find} from './api.js';
import {button, card, fill, h} from './dom.js';

const isCut = value => value?.$bytes !== undefined;

function asStub(call) {
  const answer = call.error ? {[call.tool_error ? 'fail' : 'error']: call.error}
    : call.value === undefined ? {result: call.result} : {respond: call.value};
  return JSON.stringify({route: call.route, params: call.params, ...answer}, null, 2);
}

// cannedReply gives what an upstream answered, in the form of a test's reply.
function cannedReply({status, code, response}) {
  if (!response) return status ? {status} : {unreachable: true};
  if (!status) return code ? {error: response.body} : {result: response.body};
  const type = response.headers?.['content-type'];
  return {status, ...(type && {headers: {'content-type': type}}), [typeof response.body === 'string' ? 'text' : 'json']: response.body};
}

const isMap = value => value?.constructor === Object;
const hasMadeUpValues = call => call.mocked && (!call.steps || call.steps.some(step => ['http', 'example'].includes(step.action)));

// sentFields gives each field in some params, at any depth, as the JSON of its name and value.
const sentFields = params => Object.entries(params).flatMap(field => (isMap(field[1]) ? sentFields(field[1]) : [JSON.stringify(field)]));

// onlySent gives the part of a value that repeats what was sent. A test would make up other values for the rest.
function onlySent(value, sent) {
  if (Array.isArray(value)) return value.map(item => onlySent(item, sent));
  if (!isMap(value)) return value;
  return Object.fromEntries(Object.entries(value).filter(field => sent.has(JSON.stringify(field))));
}

const callKeys = call => ({
  ...(call.kind === 'resource' ? {resource: call.params.uri} : {[call.kind === 'prompt' ? 'prompt' : 'call']: call.route, params: call.params}),
  caller: call.caller === 'anonymous' ? undefined : {id: call.caller},
});

// history gives the state that a call's sandbox began with, and the earlier calls that may have changed it.
async function history({sandbox, id}) {
  if (!sandbox) return {earlier: []};
  const [setup, {calls}] = await Promise.all([find(`sandboxes/${sandbox}`), api('GET', `calls?sandbox=${sandbox}&outcome=ok&background=false&limit=1000`)]);
  const earlier = calls.filter(call => call.id < id && ['tool', 'method'].includes(call.kind) && call.stub === undefined && !call.task && !isCut(call.params));
  return {state: Object.keys(setup?.state ?? {}).length ? setup.state : undefined, earlier: earlier.reverse()};
}

async function asTest(call) {
  const {state, earlier} = await history(call);
  const upstreams = {};
  for (const exchange of call.exchanges?.filter(other => !other.login) ?? []) (upstreams[exchange.upstream] ??= []).push(cannedReply(exchange));
  let result = call.value === undefined ? call.result : call.value;
  if (hasMadeUpValues(call)) result = onlySent(result, new Set([...earlier, call].flatMap(({params}) => sentFields(params ?? {}))));
  const own = {...callKeys(call), upstreams: call.mocked || !call.exchanges ? undefined : upstreams, expect: call.error ? {error: call.error} : {result}};
  // JSON is YAML too. A config would evaluate the marker of an expression, so that is escaped.
  const yaml = value => JSON.stringify(value).replaceAll('${', () => '${{ \\"${\\" }}');
  const keys = {name: `${call.route} ${call.error ? 'fails' : 'answers'} as it did`, mock: call.mocked, state, ...(!earlier.length && own)};
  const lines = Object.entries(keys).filter(([, value]) => value !== undefined).map(([key, value]) => `${key}: ${yaml(value)}`);
  if (earlier.length) lines.push('calls:', ...[...earlier.map(callKeys), own].map(item => `  - ${yaml(item)}`));
  return `  - ${lines.join('\n    ')}\n`;
}

const advice = {
  stub: 'Add it to the stubs of a sandbox. With "when" in place of "params", it fits any call that has those.',
  test: 'Add it under "tests:" in the config, and give the caller its scopes. Take out of "expect" what may differ, such as a time.',
};

// reuseCard gives nothing for a call that has no outcome to repeat.
export function reuseCard(call) {
  const parts = [call.params, call.result, call.error, call.value, ...(call.exchanges ?? []).map(exchange => exchange.response?.body)];
  if (!['tool', 'method', 'prompt', 'resource'].includes(call.kind) || call.outcome === 'input_required' || !(call.result ?? call.error)) return null;
  const output = h('.stack.tight');
  const show = (form, text) => async () => {
    if (parts.some(isCut)) return fill(output, h('p.muted', 'A part of this call was too large to keep.'));
    const pre = h('pre', {id: 'reuse'}, await text(call));
    const copy = button('Copy', async () => {
      getSelection().selectAllChildren(pre);
      await navigator.clipboard?.writeText(pre.textContent); // there is none over plain HTTP beyond loopback
    });
    fill(output, pre, h('.row', copy, h('span.muted.small.grow', advice[form])));
  };
  const test = call.stub === undefined ? button('As a config test', show('test', asTest), 'as-test') : h('span.muted.small', 'A stub answered, and config tests have none.');
  return card('Reuse this call', null, h('.row', button('As a stub', show('stub', asStub), 'as-stub'), test), output);
}
