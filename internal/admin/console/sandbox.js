import {api, find} from './api.js';
import {badge, button, card, empty, h, json, painter} from './dom.js';
import {problemView} from './health.js';

// The picker's text names the sandbox that tries run in and whose calls are shown. Empty text means none.
const picker = document.getElementById('sandbox');

export const sandbox = {
  get: () => (picker.hidden ? '' : picker.value.trim()),
  // query gives the part of a URL that names it.
  query: () => new URLSearchParams(sandbox.get() ? {sandbox: sandbox.get()} : {}),
};

export function watchPicker(refresh) {
  const choices = document.getElementById('sandbox-names');
  const paint = painter(choices, names => names.map(value => h('option', {value})));
  picker.value = sessionStorage.getItem('sandbox') ?? '';
  picker.onfocus = async () => paint((await api('GET', 'sandboxes')).sandboxes);
  picker.onchange = () => {
    sessionStorage.setItem('sandbox', sandbox.get());
    // A call's id means another call in another sandbox.
    if (location.hash.startsWith('#calls/')) location.hash = '#calls';
    refresh();
  };
}

function pick(name) {
  picker.value = name;
  picker.onchange();
}

const compact = value => h('code.prose', JSON.stringify(value));

function stubRow({route, kind, when, params, times, hits, ...answer}, index) {
  return h('tr', h('td.muted', String(index)), h('td', h('b.mono', route)),
    h('td', when ? ['contain ', compact(when)] : params ? ['equal ', compact(params)] : h('span.muted', 'any')), h('td', compact(answer)),
    h('td', badge(times ? `${hits} of ${times}` : hits, hits ? 'ok' : '')));
}

const stubTable = stubs => h('.card.scroll', stubs.length
  ? h('table', {id: 'stubs'}, h('thead', h('tr', ['#', 'Route', 'Params', 'Answer', 'Hits'].map(name => h('th', name)))), h('tbody', stubs.map(stubRow)))
  : empty('No stubs', 'Set them with PUT /api/sandboxes/NAME.'));

export function sandboxView() {
  const page = h('.page.stack');
  const remove = name => button('Delete', async () => {
    if (!confirm(`Delete the sandbox ${name}, with its stubs, state and calls?`)) return;
    await api('DELETE', `sandboxes/${encodeURIComponent(name)}`);
    pick('');
  }, 'delete');
  const paint = painter(page, (name, found, names) => {
    if (!name) {
      return [h('h1', 'Sandboxes'), h('.card', names.length
        ? h('.items', {id: 'sandboxes'}, names.map(other => button(other, () => pick(other), 'item.quiet.mono')))
        : empty('No sandboxes', 'A client starts one by naming it, as in /mcp?sandbox=job-17.'))];
    }
    return [
      h('.row', h('h1.grow', name), button('All sandboxes', () => pick(''), 'quiet'), found && remove(name)),
      !found && empty('This sandbox is not in use', 'It starts with its first call, or when its stubs are set.'),
      found?.problems && card('Problems', badge(found.problems.length), found.problems.map(problemView)),
      found && stubTable(found.stubs),
      found && h('.columns', Object.keys(found.state).length > 0 && card('Starting state', null, json(found.state)), found.faults && card('Faults', null, json(found.faults))),
    ];
  });
  return {
    node: page,
    async update() {
      const name = sandbox.get();
      if (name) paint(name, await find(`sandboxes/${encodeURIComponent(name)}`));
      else paint('', undefined, (await api('GET', 'sandboxes')).sandboxes);
    },
  };
}
