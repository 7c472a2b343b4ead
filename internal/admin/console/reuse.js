// A captured call as text to paste: a stub for a sandbox, or a test for a config.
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

function asTest(call) {
  const upstreams = {};
  for (const exchange of call.exchanges?.filter(other => !other.login) ?? []) (upstreams[exchange.upstream] ??= []).push(cannedReply(exchange));
  const keys = {
    name: `${call.route} ${call.error ? 'fails' : 'answers'} as it did`,
    ...(call.kind === 'resource' ? {resource: call.params.uri} : {[call.kind === 'prompt' ? 'prompt' : 'call']: call.route, params: call.params}),
    caller: call.caller === 'anonymous' ? undefined : {id: call.caller},
    mock: call.mocked,
    upstreams: call.mocked || !call.exchanges ? undefined : upstreams,
    expect: call.error ? {error: call.error} : {result: call.value === undefined ? call.result : call.value},
  };
  // JSON is YAML too. A config would evaluate the marker of an expression, so that is escaped.
  const lines = Object.entries(keys).filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key}: ${JSON.stringify(value).replaceAll('${', () => '${{ \\"${\\" }}')}`);
  return `tests:\n  - ${lines.join('\n    ')}\n`;
}

const advice = {
  stub: 'Add it to the stubs of a sandbox. With "when" in place of "params", it fits any call that has those.',
  test: 'Add it to the config. A test starts with fresh state and makes up other values, so take out of "expect" what may differ, and give the caller its scopes.',
};

// reuseCard gives nothing for a call that has no outcome to repeat.
export function reuseCard(call) {
  const parts = [call.params, call.result, call.error, call.value, ...(call.exchanges ?? []).map(exchange => exchange.response?.body)];
  if (!['tool', 'method', 'prompt', 'resource'].includes(call.kind) || call.outcome === 'input_required' || !(call.result ?? call.error)) return null;
  const output = h('.stack.tight');
  const show = (form, text) => () => {
    if (parts.some(isCut)) return fill(output, h('p.muted', 'A part of this call was too large to keep.'));
    const pre = h('pre', {id: 'reuse'}, text(call));
    const copy = button('Copy', async () => {
      getSelection().selectAllChildren(pre);
      await navigator.clipboard?.writeText(pre.textContent); // there is none over plain HTTP beyond loopback
    });
    fill(output, pre, h('.row', copy, h('span.muted.small.grow', advice[form])));
  };
  return card('Reuse this call', null, h('.row', button('As a stub', show('stub', asStub), 'as-stub'), button('As a config test', show('test', asTest), 'as-test')), output);
}
