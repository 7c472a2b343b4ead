import {api} from './api.js';
import {badge, button, card, empty, facts, fill, h, painter, when} from './dom.js';

const meanings = {unused: 'Not called yet', up: 'Answering', failing: 'Its last request got no reply', down: 'Calls are refused until it takes connections'};

function signInTerm({expires, renews, needs_login: needsLogin}) {
  if (needsLogin) return 'needs a new login';
  if (!expires) return 'until the token is refused';
  const end = new Date(expires);
  if (!renews) return `until ${end.toLocaleString()}`;
  return `until the service ends it. Its token is renewed ${end > Date.now() ? `at ${end.toLocaleString()}` : 'at the next call'}`;
}

const signInLine = signIn => h('p', h('b', signIn.caller ?? 'All callers'), `: ${signInTerm(signIn)}`, signIn.failure && h('span.muted', ` (${signIn.failure})`));

function upstreamCard(upstream) {
  const isMCP = upstream.type === 'mcp';
  return card(upstream.name, h('.row', badge(upstream.type), badge(upstream.state, upstream.state)),
    h('p.mono.prose', upstream.address),
    facts({
      State: meanings[upstream.state], Since: upstream.since && when(upstream.since),
      Sessions: isMCP && String(upstream.sessions), Processes: isMCP && String(upstream.processes), Restarts: isMCP && String(upstream.restarts),
    }),
    upstream.sign_ins && h('.stack.tight', h('span.muted.small', 'Signed in'),
      upstream.sign_ins.length ? upstream.sign_ins.map(signInLine) : h('p', `Nobody. Run: mcpproxy login ${upstream.name}${upstream.sign_in_per_caller ? ' --caller ID' : ''}`)),
    upstream.last_error && h('.stack.tight', h('span.muted.small', 'Last error'), h('pre', upstream.last_error)));
}

export function upstreamsView() {
  const list = h('.columns');
  const paint = painter(list, all => (all.length ? all.map(upstreamCard) : empty('No upstreams', 'Every route answers by itself.')));
  return {
    node: h('.page.stack', h('h1', 'Upstreams'), h('p.muted', 'Health is learnt from the requests that this replica sends.'), list),
    update: ({upstreams}) => paint(upstreams),
  };
}

export const problemView = problem => h('.problem.stack.tight',
  h('.row', problem.warning ? badge('warning', 'warning') : badge('error', 'error'),
    h('span.mono.muted.prose', [problem.file, problem.line, problem.column].filter(Boolean).join(':'))),
  h('p.prose', problem.message), problem.excerpt && h('pre', problem.excerpt), problem.hint && h('p.muted.prose', `Hint: ${problem.hint}`));

export function configView(refresh) {
  const report = h('.stack');
  const paint = painter(report, reload => [
    card('Last reload', reload.ok ? badge('ok', 'ok') : badge('failed', 'error'),
      !reload.ok && h('p.wrong', 'The config has errors, so the last good one is still served.'),
      facts({'Last attempt': when(reload.last_attempt), 'Last success': when(reload.last_success), Attempts: String(reload.attempts),
        Failures: String(reload.failures), 'Needs a restart': reload.need_restart.join(', ')})),
    reload.problems.length > 0 && card('Problems', badge(reload.problems.length), reload.problems.map(problemView)),
  ]);
  const reloadNow = button('Reload now', () => api('POST', 'reload').then(refresh), 'primary.reload');
  const done = h('span.muted', {role: 'status'});
  const reset = kind => button(`Reset ${kind} state`, async () => {
    if (kind === 'live' && !confirm('Delete the live state of every caller?')) return;
    await api('DELETE', `state?only=${kind}`);
    fill(done, `The ${kind} state was reset at ${when(Date.now())}.`);
  }, `reset-${kind}`);
  return {
    node: h('.page.stack', h('.row', h('h1.grow', 'Config'), reloadNow), report,
      card('State', null, h('p.muted', 'A reset takes every caller back to the starting values.'), h('.row', reset('mock'), reset('live'), done))),
    update: ({reload}) => paint(reload),
  };
}
