import {api} from './api.js';
import {badge, card, choice, empty, facts, fill, h, json, painter, place} from './dom.js';
import {outline} from './schema.js';
import {tryPanel} from './try.js';

const maxListed = 300;
// What upstreams offer changes with no reload, but the list may be large, so it is not read at each poll.
const staleAfter = 15000;
const kinds = ['method', 'tool', 'prompt', 'resource', 'notification', 'trigger'];
const key = route => `${route.kind}/${encodeURIComponent(route.name)}`;

const item = (route, current) => h('a.item', {href: `#routes/${key(route)}`, ariaCurrent: current ? 'true' : null},
  h('.row', h('span.mono.grow.clip', route.name), route.task && badge('task', 'working'), badge(route.kind, route.kind)),
  h('span.muted.small.clip', route.description ?? route.title));

// The protocol gives methods and notifications no way to ask, so they are refused where the others would ask.
const confirmBadge = route => badge(['method', 'notification'].includes(route.kind) ? `needs confirmation, which a ${route.kind} can't ask for` : 'asks to confirm', 'warning');

const taskSettings = ({required, ttl, poll, wait}) => [required && 'required', `ttl ${ttl}`, `poll ${poll}`, wait && `wait ${wait}`].filter(Boolean).join(', ');

const schemaCard = (title, schema) => schema && card(title, null, outline(schema), h('details', h('summary', 'JSON Schema'), json(schema)));

export function routesView() {
  let routes = [];
  let selected;
  let panel;
  let fetched = {at: 0};
  const search = h('input', {id: 'search', type: 'search', placeholder: 'Search routes', ariaLabel: 'Search routes', oninput: drawList});
  const kind = choice('Kind', [['', 'All kinds'], ...kinds.map(name => [name, `${name}s`])], drawList);
  const [items, count, detail] = [h('.items'), h('footer.muted.small'), h('.detail.stack')];

  const paintList = painter(items, (shown, current) => (shown.length ? shown.map(route => item(route, key(route) === current)) : empty('No routes', 'Nothing matches.')));
  const paintDetail = painter(detail, (route, status) => {
    panel?.stop();
    if (!route) return empty('No route is selected', 'Pick one from the list.');
    panel = tryPanel(route, status);
    return [
      h('.row', h('h1', route.name), badge(route.kind, route.kind), route.task && badge('task', 'working'), route.helper && badge('built in'),
        route.search && badge('found by search'), route.mocked && badge('mocked', 'warning'), route.confirm && confirmBadge(route)),
      (route.description ?? route.title) && h('p.prose.muted', {id: 'description'}, route.description ?? route.title),
      facts({
        Upstreams: route.upstreams?.join(', '), Allow: route.allow && h('code', route.allow),
        Task: route.task && taskSettings(route.task), Rules: route.rules?.map(place).join(', '), 'Declared at': place(route.source),
      }),
      h('.columns',
        h('.stack', schemaCard('Params', route.params) ?? card('Params', null, h('p.muted', 'It has no schema.')), schemaCard('Result', route.result)),
        h('.stack', panel.nodes)),
    ];
  });

  function drawList() {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = routes.filter(route => {
      const text = [route.name, route.title, route.description, route.upstreams].join(' ').toLowerCase();
      return (!kind.value || route.kind === kind.value) && words.every(word => text.includes(word));
    });
    const shown = found.slice(0, maxListed);
    paintList(shown, selected && key(selected));
    fill(count, `${shown.length} of ${routes.length} routes`);
  }

  return {
    node: h('.split', h('aside.side', h('.filters', search, kind), items, count), detail),
    async update({status, reload}, asked) {
      if (fetched.config !== reload.last_success || Date.now() - fetched.at > staleAfter) {
        ({routes} = await api('GET', 'routes'));
        fetched = {config: reload.last_success, at: Date.now()};
      }
      const wanted = asked || (selected && key(selected));
      selected = routes.find(route => key(route) === wanted) ?? (asked ? undefined : routes[0]);
      drawList();
      paintDetail(selected, {auth: status.auth});
    },
  };
}
