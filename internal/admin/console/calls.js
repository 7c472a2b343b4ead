import {api, find} from './api.js';
import {badge, button, card, choice, duration, empty, facts, fill, h, json, painter, place, when} from './dom.js';
import {reuseCard} from './reuse.js';
import {sandbox} from './sandbox.js';

const outcomes = {ok: 'ok', error: 'error', input_required: 'asked', working: 'still running'};
const failed = exchange => exchange.error || exchange.status >= 400;
const body = value => value !== undefined && (typeof value === 'string' ? h('pre', value) : json(value));

const item = (call, current) => h('a.item', {href: `#calls/${call.id}`, ariaCurrent: current ? 'true' : null},
  h('.row', h(`i.dot.${call.outcome}`, {title: outcomes[call.outcome]}), h('span.mono.grow.clip', call.route),
    call.background && badge('task run', 'accent'), call.code && badge(call.code, 'error'), h('span.muted.small', duration(call.took_ms))),
  h('span.muted.small.clip.under', `${when(call.time)} · ${call.caller}${call.task ? ` · task ${call.task.slice(0, 6)}` : ''}`));

function timeline(call) {
  const steps = call.steps ?? [];
  const around = exchange => steps.findLast(step => step.at_ms <= exchange.at_ms && ['http', 'mcp'].includes(step.action));
  const spans = [
    ...steps.map(step => ({...step, tone: step.outcome, label: step.action,
      note: [step.as && `as ${step.as}`, place(step.source)].filter(Boolean).join(' · ')})),
    ...(call.exchanges ?? []).map(exchange => ({...exchange, tone: failed(exchange) ? 'error' : 'wire', depth: (around(exchange)?.depth ?? 0) + 1,
      label: `→ ${exchange.upstream}`, note: `${exchange.method} ${exchange.status ?? ''}`})),
  ].sort((a, b) => a.at_ms - b.at_ms);
  if (!spans.length && call.task) return h('p.muted', call.background ? 'No step ended in this run.' : 'The steps are in the task\'s own run, which appears when it ends.');
  if (!spans.length) return h('p.muted', 'No step ran: the call was refused, or its answer was a constant or in the cache.');
  const share = ms => `${100 * ms / (call.took_ms || 1)}%`;
  return h('div', {id: 'timeline'}, spans.map(span => {
    const row = h('.span', h('span.clip', h('b.mono', span.label), ' ', h('span.muted.small', span.note)), h('.track', h(`.bar.${span.tone}`)),
      h('span.muted.small', span.tone === 'skipped' ? 'skipped' : duration(span.took_ms)));
    for (const [name, value] of Object.entries({depth: span.depth, at: share(span.at_ms), took: share(span.took_ms)})) row.style.setProperty(`--${name}`, value);
    return row;
  }), call.omitted && h('p.muted.small', `${call.omitted} more were not kept.`));
}

const message = (title, part) => part && h('.stack.tight', h('span.muted.small', title), body(part.body) || h('pre.muted', 'No body'),
  part.headers && h('pre.muted', Object.entries(part.headers).map(([name, value]) => `${name}: ${value}`).join('\n')));

function exchangeCard(exchange) {
  const outcome = h('.row', h('span.muted.small', duration(exchange.took_ms)),
    badge(exchange.status ?? exchange.code ?? (exchange.error ? 'error' : 'ok'), failed(exchange) ? 'error' : 'ok'));
  return card(`Upstream ${exchange.upstream}`, outcome,
    h('p.mono.prose', h('b', exchange.method), ' ', exchange.request?.target),
    exchange.error && h('p.wrong', `${exchange.upstream} ${exchange.error}`),
    exchange.login && h('p.muted', 'This was a request for credentials, so nothing of it is kept.'),
    exchange.request && h('.columns', message('Request', exchange.request), message('Response', exchange.response)));
}

function callDetail(call) {
  return [
    h('.row', h('h1', call.route), badge(outcomes[call.outcome], call.outcome), call.background && badge('task run', 'accent'), call.mocked && badge('mocked', 'warning'),
      call.stub !== undefined && badge(`stub ${call.stub}`, 'accent')),
    facts({Call: `#${call.id}`, Kind: call.kind, Sandbox: call.sandbox, Task: call.task && h('code', call.task), Caller: call.caller, Started: when(call.time), Took: duration(call.took_ms), Code: call.code && String(call.code)}),
    call.nearest_stub && card('No stub fitted', null, h('p.prose', call.nearest_stub.message)),
    card('Timeline', null, timeline(call)),
    call.captured
      ? h('.columns', card('Params', null, body(call.params)), card(call.error ? 'Error' : 'Result', null,
        body(call.error ?? call.result) || call.task && h('p.muted', 'It is kept with the task\'s run.')))
      : h('p.muted', 'Params and bodies are kept only under --mock or admin.capture.'),
    call.exchanges?.map(exchangeCard),
    call.captured && reuseCard(call),
  ];
}

export function callsView(refresh) {
  let shown;
  const search = h('input', {type: 'search', placeholder: 'Filter by route', ariaLabel: 'Filter by route', oninput: refresh});
  const outcome = choice('Outcome', [['', 'Any outcome'], ...Object.entries(outcomes)], refresh);
  const [items, count, detail] = [h('.items'), h('span.muted.small.grow'), h('.detail.stack')];
  const clear = button('Clear', async () => {
    await api('DELETE', `calls?${sandbox.query()}`);
    shown = undefined;
    location.hash = '#calls';
    refresh();
  }, 'quiet.clear');
  const paintList = painter(items, (calls, current) => (calls.length ? calls.map(call => item(call, call.id === current)) : empty('No calls', 'They appear here as they end.')));
  const paintDetail = painter(detail, call => (call ? callDetail(call) : empty('No call to show', 'The journal keeps only the latest.')));

  return {
    node: h('.split', h('aside.side', h('.filters', search, outcome), items, h('footer.row', count, clear)), detail),
    async update(_, asked) {
      if ((shown?.sandbox ?? '') !== sandbox.get()) shown = undefined;
      const query = sandbox.query();
      query.set('brief', true);
      if (search.value) query.set('route', `*${search.value}*`);
      if (outcome.value) query.set('outcome', outcome.value);
      const found = await api('GET', `calls?${query}`);
      // The call on show stays while newer ones arrive.
      const id = Number(asked) || shown?.id || found.calls[0]?.id;
      // A sandbox that was deleted and used again gives its ids to other calls.
      const replaced = found.calls.some(call => call.id === id && call.time !== shown?.time);
      if (id !== shown?.id || replaced) shown = await find(`calls/${id}?${sandbox.query()}`);
      paintList(found.calls, id);
      paintDetail(shown);
      fill(count, `${found.calls.length} of ${found.count} calls`);
    },
  };
}
