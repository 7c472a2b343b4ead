// The admin token lasts as long as the tab. It is no cookie, so no other site can make the browser send it.
export const token = {
  get: () => sessionStorage.getItem('token'),
  set: value => sessionStorage.setItem('token', value),
};

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// parse keeps every digit of an integer that a double can't hold.
export const parse = text => JSON.parse(text, (_, value, context) =>
  JSON.rawJSON && Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value);

async function send(method, path, body, signal) {
  const headers = token.get() ? {Authorization: `Bearer ${token.get()}`} : {};
  const response = await fetch(`api/${path}`, {method, headers, signal, body: JSON.stringify(body)});
  // A reload that fails still answers with its status.
  if (response.ok || response.status === 422) return response;
  throw new Refused(response.status, (await response.json()).error);
}

export async function api(method, path, body) {
  const text = await (await send(method, path, body)).text();
  return text && parse(text);
}

// find gives undefined for what is not there.
export const find = path => api('GET', path).catch(error => (error.status === 404 ? undefined : Promise.reject(error)));

// events gives each line of a try as it arrives.
export async function* events(attempt, signal) {
  const reader = (await send('POST', 'try', attempt, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = '', chunk; !(chunk = await reader.read()).done;) {
    const lines = chunk.value.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop();
    yield* lines.map(parse);
  }
}
