import {api, events, parse} from './api.js';
import {badge, button, card, duration, fill, h, json} from './dom.js';
import {fields} from './schema.js';
import {sandbox} from './sandbox.js';

const maxEvents = 200;
// The credential stays in this input from route to route, and is stored nowhere.
const credential = h('input', {id: 'credential', type: 'password', autocomplete: 'off', placeholder: 'API key or bearer token'});

const samples = {
  'sampling/createMessage': {role: 'assistant', content: {type: 'text', text: ''}, model: 'console'},
  'roots/list': {roots: [{uri: 'file:///'}]},
};

const editor = (ariaLabel, value) => h('textarea', {ariaLabel, rows: 6, spellcheck: false, value: JSON.stringify(value, null, 2)});

// form runs submit, and shows what it throws.
function form(submit, ...children) {
  const complaint = h('p.wrong', {role: 'alert', hidden: true});
  const onsubmit = async event => {
    event.preventDefault();
    complaint.hidden = true;
    try {
      await submit();
    } catch (error) {
      fill(complaint, error.message).hidden = false;
    }
  };
  return h('form.stack', {onsubmit, noValidate: true}, children, complaint);
}

function question({id, method, params}) {
  const answer = async value => {
    await api('POST', `answers/${id}`, value);
    node.replaceWith(json(value));
  };
  let node;
  if (method === 'elicitation/create') {
    const inputs = fields(params.requestedSchema ?? {});
    node = form(() => answer(params.url ? {action: 'accept'} : {action: 'accept', content: inputs.read()}),
      h('p.prose', String(params.message)), params.url && h('pre', String(params.url)), inputs.node,
      h('.row', h('button.primary.accept', 'Accept'), button('Decline', () => answer({action: 'decline'}))));
  } else {
    const raw = editor('Answer', samples[method]);
    node = form(() => answer(parse(raw.value)), json(params), raw, h('.row', h('button.primary', 'Answer')));
  }
  return node;
}

function eventView(event, elapsed) {
  const show = (label, title, body) => h('.event', h('.row', label, h('span.mono.grow.clip', title), h('span.muted.small', duration(elapsed))), body);
  const {notification, error, result} = event;
  if (notification) return show(badge('notification', 'wire'), notification.method, h('pre', JSON.stringify(notification.params)));
  if (event.question) return show(badge('question', 'warning'), event.question.method, question(event.question));
  if (error) return show(badge('error', 'error'), String(error.code), json(error));
  return show(result.isError ? badge('tool error', 'error') : badge('result', 'ok'), '', json(result));
}

// tryPanel gives the form that calls a route, and the card in which its events arrive.
export function tryPanel(route, status) {
  const isResource = route.kind === 'resource';
  const inputs = fields(route.params ?? {});
  const uri = h('input', {name: 'uri', value: route.name});
  const raw = editor('Params as JSON', {});
  const headers = h('textarea', {ariaLabel: 'Headers', rows: 2, spellcheck: false, placeholder: 'X-Request-Id: 42'});
  const log = h('.stack', {id: 'events', ariaLive: 'polite'});
  const output = Object.assign(card('Events', null, log), {hidden: true});
  const run = h('button.primary', {id: 'run'}, 'Run');
  const cancel = Object.assign(button('Cancel'), {hidden: true});

  raw.hidden = inputs.count > 0;
  inputs.node.hidden = !raw.hidden;
  const toggle = button('Edit as JSON', () => {
    try {
      if (raw.hidden) raw.value = JSON.stringify(inputs.read(), null, 2);
    } catch {
      // A field that is not JSON yet leaves the editor as it was.
    }
    [raw.hidden, inputs.node.hidden] = [inputs.node.hidden, raw.hidden];
    fill(toggle, raw.hidden ? 'Edit as JSON' : 'Use the form');
  }, 'quiet');

  async function submit() {
    const attempt = {
      kind: route.kind,
      name: isResource ? uri.value : route.name,
      params: isResource ? {} : raw.hidden ? inputs.read() : parse(raw.value),
      credential: status.auth ? credential.value : '',
      sandbox: sandbox.get(),
      headers: Object.fromEntries([...headers.value.matchAll(/^\s*([^:\s]+):[ \t]*(.*)$/gm)].map(match => match.slice(1))),
    };
    const control = new AbortController();
    const start = performance.now();
    Object.assign(cancel, {hidden: false, onclick: () => control.abort(new Error('The call was cancelled.'))});
    run.disabled = true;
    fill(log);
    try {
      for await (const event of events(attempt, control.signal)) {
        output.hidden = false;
        log.append(eventView(event, performance.now() - start));
        if (log.children.length > maxEvents) log.firstChild.remove();
      }
    } finally {
      run.disabled = false;
      cancel.hidden = true;
    }
  }

  const body = form(submit,
    isResource ? h('label.field', h('b.mono', 'uri'), uri) : [inputs.node, raw],
    status.auth && h('label.field', h('span.muted.small', 'Call with this credential'), credential),
    h('details', h('summary', 'Headers'), headers),
    h('.row', run, cancel, !route.mocked && h('span.muted.small', 'This is a real call.')),
    route.task && h('p.muted.small', 'The task is followed to its end. Picking another route or closing the page cancels it.'));
  return {
    nodes: [card('Try it', !isResource && inputs.count > 0 && toggle, body), output],
    stop: () => cancel.onclick?.(),
  };
}
