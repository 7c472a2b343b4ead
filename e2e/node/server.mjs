// An MCP server on the official TypeScript SDK, for use as an upstream.
//
//   node server.mjs modern|legacy   serves that era alone on a loopback port, which it logs
//   node server.mjs stdio           serves either era on standard input and output
//
// It logs JSON lines on standard error and ends when standard input closes.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { NodeStreamableHTTPServerTransport, toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, inputRequired, McpServer, ProtocolError } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const log = (msg, fields) => console.error(JSON.stringify({ msg, ...fields }));
const text = (value) => ({ content: [{ type: 'text', text: value }] });

function build() {
  const mcp = new McpServer(
    { name: 'backend', version: '2.0.0' },
    { capabilities: { extensions: { 'com.example/backend': { tier: 'gold' } } } },
  );
  const method = (name, shape, handler) => mcp.server.setRequestHandler(name, { params: z.looseObject(shape) }, handler);

  method('acme/search', { query: z.string(), limit: z.number() }, async ({ query, limit }, { mcpReq }) => {
    await mcpReq.notify({ method: 'acme/searchProgress', params: { stage: 'start', query } });
    await sleep(50); // so that the calls of different clients overlap
    await mcpReq.notify({ method: 'acme/searchProgress', params: { stage: 'done', query } });
    return { items: Array.from({ length: limit }, (_, i) => `${query}-${i}`) };
  });
  method('acme/status', {}, () => ({ healthy: true }));
  method('acme/broken', {}, () => {
    throw new ProtocolError(409, 'out of stock', { sku: 'a1' });
  });
  method('acme/hang', {}, async (_, { mcpReq }) => {
    log('hanging');
    await once(mcpReq.signal, 'abort');
    log('cancelled');
    return {};
  });

  const echo = { description: 'Say it back', inputSchema: z.object({ text: z.string() }) };
  mcp.registerTool('echo', echo, async (args, { mcpReq }) => {
    const progressToken = mcpReq._meta?.progressToken;
    if (progressToken !== undefined) {
      await mcpReq.notify({ method: 'notifications/progress', params: { progressToken, progress: 1, message: args.text } });
      await sleep(50);
    }
    return text(args.text);
  });
  mcp.registerTool('greet', { description: 'Ask for a name', inputSchema: z.object({}) }, (_, { mcpReq }) => {
    const name = mcpReq.inputResponses?.who?.content?.name;
    if (name) return text(`Hello, ${name}`);
    const who = inputRequired.elicit({ message: 'Who is there?', requestedSchema: z.object({ name: z.string() }) });
    return inputRequired({ inputRequests: { who } });
  });
  return mcp;
}

function legacyHandler() {
  const sessions = new Map();
  return async (request, response) => {
    const id = request.headers['mcp-session-id'];
    if (id && !sessions.has(id)) return response.writeHead(404).end();
    let transport = sessions.get(id);
    if (!transport) {
      transport = new NodeStreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (created) => sessions.set(created, transport),
        onsessionclosed: (closed) => sessions.delete(closed),
      });
      await build().connect(transport);
    }
    await transport.handleRequest(request, response);
  };
}

const mode = process.argv[2];
if (mode === 'stdio') {
  serveStdio(build);
} else {
  const handler = mode === 'legacy' ? legacyHandler() : toNodeHandler(createMcpHandler(build, { legacy: 'reject' }));
  const server = createServer(handler).listen(0, '127.0.0.1', () => {
    log('serving', { url: `http://127.0.0.1:${server.address().port}/mcp` });
  });
  process.stdin.on('end', () => process.exit()).resume();
}
