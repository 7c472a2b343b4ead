// A host for MCP Apps, which runs in a browser. The page's query gives the server's url, the era and a tool.
// It shows that tool's view, and prints what the view reports, or what went wrong, as JSON in an <output>.
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { AppBridge, getToolUiResourceUri, PostMessageTransport, RESOURCE_MIME_TYPE } from '@modelcontextprotocol/ext-apps/app-bridge';

const identity = { name: 'e2e', version: '1.0.0' };

async function show({ url, era, tool }) {
  const client = new Client(identity, {
    capabilities: { extensions: { 'io.modelcontextprotocol/ui': { mimeTypes: [RESOURCE_MIME_TYPE] } } },
    versionNegotiation: { mode: era === 'modern' ? { pin: '2026-07-28' } : era },
  });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));

  const { tools } = await client.listTools();
  const uri = getToolUiResourceUri(tools.find(({ name }) => name === tool));
  const [{ text, ...resource }] = (await client.readResource({ uri })).contents;
  if (resource.mimeType !== RESOURCE_MIME_TYPE) throw new Error(`the view is ${resource.mimeType}`);
  const result = await client.callTool({ name: tool, arguments: {} });

  const frame = document.createElement('iframe');
  frame.sandbox = 'allow-scripts';
  document.body.append(frame);

  const bridge = new AppBridge(client, identity, { serverTools: {}, message: { text: {} } });
  const reported = Promise.withResolvers();
  bridge.onerror = reported.reject;
  bridge.onmessage = async ({ content }) => {
    reported.resolve(content[0].text);
    return {};
  };
  bridge.oninitialized = async () => {
    await bridge.sendToolInput({ arguments: {} });
    await bridge.sendToolResult(result);
  };
  // The bridge must be listening before the view's first message.
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = text;

  const shown = await reported.promise;
  return {
    protocolVersion: client.getNegotiatedProtocolVersion(),
    capabilities: client.getServerCapabilities(),
    app: bridge.getAppVersion(),
    resource,
    shown,
  };
}

const report = await show(Object.fromEntries(new URLSearchParams(location.search))).catch((error) => ({ error: String(error) }));
document.body.append(Object.assign(document.createElement('output'), { textContent: JSON.stringify(report) }));
