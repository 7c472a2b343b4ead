// Everything on the page is made here, and a string only ever becomes a text node.

// h('a.item', {href}, ...children) makes an element. Children may be nested lists, and empty ones are left out.
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split('.');
  const node = document.createElement(tag || 'div');
  node.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(child => child instanceof Node || (typeof child === 'string' && child)));
  return node;
}

export const badge = (text, tone = '') => h(`span.badge.${tone}`, String(text));
export const empty = (title, text) => h('p.empty', h('b', title), text);
export const card = (title, aside, ...body) => h('section.card', h('header', h('h2', title), aside), h('.stack', body));
export const button = (label, onclick, look = '') => h(`button.${look}`, {type: 'button', onclick}, label);
export const choice = (ariaLabel, options, onchange) =>
  h('select', {ariaLabel, onchange}, options.map(([value, label]) => h('option', {value}, label)));

// facts takes a label for each value, and leaves out those without one.
export const facts = values => h('dl.facts',
  Object.entries(values).map(([label, value]) => value && h('div', h('dt', label), h('dd', value))));

// json shows a value in colour, or plain if it is long.
export function json(value) {
  const text = JSON.stringify(value, null, 2);
  if (text.length > 50000) return h('pre', text);
  const parts = text.split(/("(?:[^"\\]|\\.)*":?|[-\w.+]+)/);
  return h('pre', parts.map((part, i) => {
    if (i % 2 === 0) return part;
    return h(part.endsWith(':') ? 'span.key' : part[0] === '"' ? 'span.string' : 'span.literal', part);
  }));
}

export function duration(ms) {
  if (ms < 1) return `${Math.round(ms * 1000)} µs`;
  if (ms < 1000) return `${ms.toFixed(1)} ms`;
  if (ms < 60000) return `${(ms / 1000).toFixed(2)} s`;
  const minutes = Math.floor(ms / 60000);
  return minutes < 60 ? `${minutes} min ${Math.floor(ms / 1000) % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function when(time) {
  const date = new Date(time);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
}

export const place = source => source?.split(/[\\/]/).pop();

// painter gives a function that redraws only when its data has changed, so that focus and selection survive a poll.
export function painter(node, draw) {
  let shown;
  return (...data) => {
    const next = JSON.stringify(data);
    if (next !== shown) fill(node, draw(...data));
    shown = next;
  };
}
