import {parse} from './api.js';
import {badge, h} from './dom.js';

const maxDepth = 6;
// Shared definitions can make a small schema a huge tree.
const maxRows = 500;
const limits = ['default', 'const', 'enum', 'format', 'pattern', 'minimum', 'maximum', 'minLength', 'maxLength', 'minItems', 'maxItems'];
const text = value => (typeof value === 'string' ? value : undefined);
const list = value => (Array.isArray(value) ? value : []);

// resolve follows a reference within the same schema, which is all that a published one has.
function resolve(schema, root) {
  const path = text(schema?.$ref)?.split('/').slice(1) ?? [];
  const target = path.length && path.reduce((at, key) => at?.[key.replaceAll('~1', '/').replaceAll('~0', '~')], root);
  return {...target, ...schema};
}

function typeName(schema, root, depth = 0) {
  const options = list(schema.anyOf ?? schema.oneOf);
  if (depth < 2 && schema.type === 'array' && schema.items) return `${typeName(resolve(schema.items, root), root, depth + 1)}[]`;
  if (depth < 2 && !schema.type && options.length) return options.map(s => typeName(resolve(s, root), root, depth + 1)).join(' | ');
  return [schema.type ?? 'any'].flat().join(' | ');
}

function properties(schema, root) {
  const parts = [schema, ...list(schema.allOf).map(part => resolve(part, root))];
  const required = parts.flatMap(part => list(part.required));
  return Object.entries(Object.assign({}, ...parts.map(part => part.properties)))
    .map(([name, property]) => ({name, schema: resolve(property, root), required: required.includes(name)}));
}

const heading = ({name, schema, required}, root) =>
  h('span.row', h('b.mono', name), h('span.muted.mono', typeName(schema, root)), required && badge('required', 'warning'));

// outline shows a schema as a tree of its fields.
export function outline(root) {
  let rows = 0;
  const tree = (schema, within) => {
    if (within.length > maxDepth || (schema.$ref && within.includes(schema.$ref))) return [];
    if (schema.items) return tree(resolve(schema.items, root), [...within, schema.$ref]);
    return properties(schema, root).map(field => {
      if (++rows > maxRows) return null;
      const rules = limits.filter(key => key in field.schema).map(key => `${key}: ${JSON.stringify(field.schema[key])}`);
      const inner = tree(field.schema, [...within, schema.$ref]);
      return h('.property', heading(field, root), h('p.prose', text(field.schema.description)),
        h('p.muted.small', rules.join(' · ')), inner.length > 0 && h('.nested', inner));
    });
  };
  const top = resolve(root, root);
  const fields = tree(top, []);
  return h('div', (top.type !== 'object' || !fields.length) && h('.property.muted.mono', typeName(top, root)), fields);
}

// control gives an input for a field. What is not plain text is typed as JSON.
function control({name, schema, required}) {
  const choices = schema.type === 'boolean' ? [true, false] : list(schema.enum);
  const fallback = 'default' in schema ? text(schema.default) ?? JSON.stringify(schema.default) : '';
  if (choices.length) {
    return h('select', {name, required}, h('option', {value: ''}, fallback && `${fallback} (default)`),
      choices.map(value => h('option', {value: JSON.stringify(value)}, text(value) ?? JSON.stringify(value))));
  }
  if (schema.type === 'object' || schema.type === 'array') {
    return h('textarea', {name, required, rows: 2, spellcheck: false, placeholder: fallback || (schema.type === 'array' ? '[ ]' : '{ }')});
  }
  return h('input', {name, required, autocomplete: 'off', placeholder: fallback || (text(schema.format) ?? '')});
}

// fields makes a form's inputs from a schema. Read leaves out the empty ones, and judging the rest to the proxy.
export function fields(root) {
  const all = properties(resolve(root, root), root).map(field => ({...field, input: control(field)}));
  const value = ({name, schema, input}) => {
    if (schema.type === 'string' && input.tagName === 'INPUT') return input.value;
    try {
      return parse(input.value);
    } catch (error) {
      if (input.tagName === 'TEXTAREA') throw new Error(`${name} must be JSON: ${error.message}`);
      return input.value;
    }
  };
  return {
    count: all.length,
    node: h('.stack', all.map(field => h('label.field', {title: text(field.schema.description) ?? ''}, heading(field, root), field.input))),
    read: () => Object.fromEntries(all.filter(field => field.input.value !== '').map(field => [field.name, value(field)])),
  };
}
