import {api, token, Refused} from './api.js';
import {badge, fill, h} from './dom.js';
import {routesView} from './routes.js';
import {callsView} from './calls.js';
import {sandboxView, watchPicker} from './sandbox.js';
import {tasksView} from './tasks.js';
import {configView, upstreamsView} from './health.js';

const pollEvery = 1500;
const byId = id => document.getElementById(id);

// A view has a node, and an update that takes the server's state and what the address names inside the view.
const views = {
  routes: routesView(), calls: callsView(refresh), sandboxes: sandboxView(), tasks: tasksView(refresh), upstreams: upstreamsView(), config: configView(refresh),
};

let latest = 0;
let timer;

async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  const [asked, ...rest] = location.hash.slice(1).split('/');
  const name = Object.hasOwn(views, asked) ? asked : 'routes';
  try {
    const [status, reload, {upstreams}] = await Promise.all(['status', 'reload', 'upstreams'].map(path => api('GET', path)));
    if (turn !== latest) return;
    showFrame(name, status, reload, upstreams);
    await views[name].update({status, reload, upstreams}, rest.join('/'));
    byId('trouble').hidden = true;
  } catch (error) {
    if (error.status === 401) return showLogin();
    complain(error);
  }
  if (turn === latest && !document.hidden) timer = setTimeout(refresh, pollEvery);
}

function showFrame(name, status, reload, upstreams) {
  document.title = `${status.name} · console`;
  fill(byId('server'), status.name);
  fill(byId('facts'), status.mock && badge('mock', 'warning'), status.capture && badge('capture', 'accent'), h('span.muted.small', `mcpproxy ${status.version}`));
  for (const part of document.querySelectorAll('.with-sandboxes')) part.hidden = !status.sandboxes;
  byId('config-alert').hidden = reload.ok;
  byId('upstreams-alert').hidden = !upstreams.some(u => u.state === 'failing' || u.state === 'down');
  for (const link of document.querySelectorAll('nav a')) link.ariaCurrent = link.hash === `#${name}` ? 'page' : null;
  if (!views[name].node.isConnected) fill(byId('view'), views[name].node);
  byId('login').hidden = true;
  byId('view').hidden = false;
}

function showLogin() {
  byId('view').hidden = byId('trouble').hidden = true;
  byId('login').hidden = false;
  byId('refused').hidden = !token.get();
  byId('token').focus();
}

function complain(error) {
  fill(byId('trouble'), error instanceof Refused ? error.message : `The proxy can't be reached: ${error.message}`).hidden = false;
}

byId('login').onsubmit = event => {
  event.preventDefault();
  token.set(byId('token').value.replace(/[^!-~]/g, ''));
  byId('token').value = '';
  refresh();
};
watchPicker(refresh);
addEventListener('hashchange', refresh);
addEventListener('unhandledrejection', event => complain(event.reason));
document.addEventListener('visibilitychange', refresh);
refresh();
