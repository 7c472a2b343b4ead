// Prints {host, view}: two HTML pages, each with its script and that script's imports inline.
import { join } from 'node:path';
import { build } from 'esbuild';

async function page(script, body) {
  const { outputFiles } = await build({ entryPoints: [join(import.meta.dirname, script)], bundle: true, format: 'esm', write: false });
  return `<!doctype html><meta charset="utf-8"><body>${body}<script type="module">${outputFiles[0].text}</script></body>`;
}

console.log(JSON.stringify({ host: await page('host.js', ''), view: await page('view.js', '<p></p>') }));
