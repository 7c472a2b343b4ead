import {api} from './api.js';
import {badge, button, duration, empty, fill, h, painter, when} from './dom.js';

const statuses = {working: 'working', input_required: 'waits for an answer'};
const columns = ['Tool', 'Caller', 'Status', 'Message', 'Age', ''];

export function tasksView(refresh) {
  const [list, count] = [h('.card.scroll'), h('span.muted')];

  const cancel = task => button('Cancel', async ({target}) => {
    if (!confirm(`Cancel this task of ${task.tool}, which ${task.caller} started?`)) return;
    target.disabled = true;
    try {
      await api('DELETE', `tasks/${task.id}`);
    } finally {
      target.disabled = false;
    }
    refresh();
  }, 'cancel');
  const row = task => h('tr',
    h('td', h('a.mono', {href: `#routes/tool/${encodeURIComponent(task.tool)}`}, h('b', task.tool)), h('.mono.muted', task.id)),
    h('td.prose.caller', task.caller),
    h('td', task.cancelling ? badge('cancelling', 'warning') : badge(statuses[task.status], task.status), !task.here && h('.muted.small', 'in another process')),
    h('td.prose', task.message), h('td.age', {title: `Started at ${when(task.created)}`}), h('td', !task.cancelling && cancel(task)));
  const paint = painter(list, tasks => (tasks.length
    ? h('table', {id: 'tasks'}, h('thead', h('tr', columns.map(name => h('th', name)))), h('tbody', tasks.map(row)))
    : empty('No task is running', 'Those that have ended are under Calls.')));

  return {
    node: h('.page.stack', h('.row', h('h1.grow', 'Tasks'), count), list),
    async update() {
      const found = await api('GET', 'tasks');
      // Ages change at each poll, so they are filled in apart and the buttons stay.
      paint(found.tasks.map(({age_ms, updated, ...task}) => task));
      list.querySelectorAll('.age').forEach((cell, i) => fill(cell, duration(found.tasks[i].age_ms)));
      fill(count, found.tasks.length < found.count ? `${found.tasks.length} of ${found.count} running` : `${found.count} running`);
    },
  };
}
