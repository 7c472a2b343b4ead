// Calls tools with an official client that knows only the endpoint's URL, and signs in whenever it is told to.
//
// Standard input is {url, sdk, era, tools}. Standard output has the tools' results and the query of each sign-in.
import { json } from 'node:stream/consumers';

const { url, sdk, era, tools } = await json(process.stdin);
const { Client, StreamableHTTPClientTransport } = sdk === 'v1'
  ? { ...(await import('@modelcontextprotocol/sdk/client/index.js')), ...(await import('@modelcontextprotocol/sdk/client/streamableHttp.js')) }
  : await import('@modelcontextprotocol/client');

const saved = {};
const signIns = [];
const redirectUrl = 'http://127.0.0.1/callback';
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: 'e2e', redirect_uris: [redirectUrl], token_endpoint_auth_method: 'none' },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => { saved.client = client; },
  tokens: () => saved.tokens,
  saveTokens: (tokens) => { saved.tokens = tokens; },
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => { saved.verifier = verifier; },
  // This stands for the user's browser. The redirect is read, not followed.
  async redirectToAuthorization(page) {
    signIns.push(Object.fromEntries(page.searchParams));
    const response = await fetch(page, { redirect: 'manual' });
    saved.code = new URL(response.headers.get('location')).searchParams.get('code');
  },
};

let client, transport;
async function signedIn(action) {
  try {
    return await action();
  } catch (error) {
    if (!saved.code) throw error;
    await transport.finishAuth(saved.code);
    saved.code = undefined;
    return action();
  }
}

await signedIn(() => {
  client = new Client({ name: 'e2e', version: '1.0.0' }, { versionNegotiation: { mode: era === 'modern' ? { pin: '2026-07-28' } : 'legacy' } });
  transport = new StreamableHTTPClientTransport(new URL(url), { authProvider });
  return client.connect(transport);
});
const results = [];
for (const name of tools) results.push(await signedIn(() => client.callTool({ name, arguments: {} })));
await client.close();
console.log(JSON.stringify({ results, signIns }));
