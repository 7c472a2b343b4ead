// Drives MCP servers with the official TypeScript clients.
//
// Standard input is a JSON list of sessions, which run side by side. Standard output is a JSON list of
// their reports. The types sdkSession, sdkOp and sdkReport in ../harness_node_test.go describe both.
import { writeFile } from 'node:fs/promises';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';

const identity = { name: 'e2e', version: '1.0.0' };
const anyResult = z.looseObject({});

// Each generation of the SDK gives a client and its two transports.
const sdks = {
  async v2({ era, capabilities }) {
    const { Client, StreamableHTTPClientTransport: Http } = await import('@modelcontextprotocol/client');
    const { StdioClientTransport: Stdio } = await import('@modelcontextprotocol/client/stdio');
    const mode = era === 'modern' ? { pin: '2026-07-28' } : (era ?? 'auto');
    const client = new Client(identity, { capabilities, versionNegotiation: { mode } });
    return {
      client, Http, Stdio,
      answer: (method, handler) => client.setRequestHandler(method, handler),
      callTool: (params, options) => client.callTool(params, options),
    };
  },
  async v1({ capabilities }) {
    const { Client } = await import('@modelcontextprotocol/sdk/client/index.js');
    const { StreamableHTTPClientTransport: Http } = await import('@modelcontextprotocol/sdk/client/streamableHttp.js');
    const { StdioClientTransport: Stdio } = await import('@modelcontextprotocol/sdk/client/stdio.js');
    const client = new Client(identity, { capabilities });
    return {
      client, Http, Stdio,
      answer: (method, handler) => client.setRequestHandler(z.looseObject({ method: z.literal(method) }), handler),
      callTool: (params, options) => client.callTool(params, undefined, options),
    };
  },
};

const operations = {
  request: ({ client }, { method, params }, options) => client.request({ method, params }, anyResult, options),
  notify: ({ client }, { method, params }) => client.notification({ method, params }),
  listTools: ({ client }) => client.listTools(),
  listPrompts: ({ client }) => client.listPrompts(),
  listResources: ({ client }) => client.listResources(),
  listResourceTemplates: ({ client }) => client.listResourceTemplates(),
  callTool: ({ callTool }, { params }, options) => callTool(params, options),
  async listen({ client }, { params }) {
    await client.listen(params);
  },
  writeFile: (_, { params }) => writeFile(params.path, params.text),
  async waitFor({ unclaimed }, { method }, { timeout }) {
    for (const deadline = Date.now() + timeout; Date.now() < deadline; await sleep(10)) {
      const index = unclaimed.findIndex((note) => note.method === method);
      if (index >= 0) return unclaimed.splice(index, 1)[0].params;
    }
    throw new Error(`no ${method} arrived`);
  },
};

async function run(session) {
  const sdk = { ...(await sdks[session.sdk ?? 'v2'](session)), unclaimed: [] };
  const { client } = sdk;
  const report = { outcomes: [], faults: [] };
  let outcome = { notifications: [], questions: [] };

  client.onerror = (error) => report.faults.push(String(error));
  client.fallbackNotificationHandler = async ({ method, params }) => {
    outcome.notifications.push({ method, params });
    sdk.unclaimed.push({ method, params });
  };
  for (const [method, replies] of Object.entries(session.answers ?? {})) {
    sdk.answer(method, ({ params }) => {
      outcome.questions.push({ method, params });
      if (replies.length === 0) throw new Error(`no answer is left for ${method}`);
      return replies.shift();
    });
  }

  const [command, ...args] = session.command ?? [];
  const transport = session.url
    ? new sdk.Http(new URL(session.url), { requestInit: { headers: session.headers } })
    : new sdk.Stdio({ command, args, env: process.env });
  await client.connect(transport);
  report.protocolVersion = client.getNegotiatedProtocolVersion?.() ?? transport.protocolVersion;
  report.server = client.getServerVersion();
  report.capabilities = client.getServerCapabilities();

  for (const op of session.ops ?? []) {
    outcome = { notifications: [], questions: [] };
    const options = { timeout: 30_000 };
    if (op.progress) {
      options.onprogress = (params) => outcome.notifications.push({ method: 'notifications/progress', params });
    }
    try {
      outcome.result = await operations[op.op](sdk, op, options);
    } catch (error) {
      outcome.error = { code: Number(error.code) || 0, message: error.message, data: error.data };
    }
    report.outcomes.push(outcome);
  }

  // Closing aborts the open streams, which the SDK reports as errors.
  client.onerror = undefined;
  await client.close();
  return report;
}

console.log(JSON.stringify(await Promise.all((await json(process.stdin)).map(run))));
