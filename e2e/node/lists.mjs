// A legacy stdio server whose tools depend on what its client declared, and on whether it has logged in.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { getUiCapability, registerAppTool } from "@modelcontextprotocol/ext-apps/server";

const server = new McpServer(
  { name: "lists", title: "Weather", version: "1" },
  { instructions: "Log in first.", capabilities: { logging: {}, experimental: { "acme/beta": { on: true } } } },
);
const text = (text) => ({ content: [{ type: "text", text }] });

server.registerTool("login", {}, () => {
  server.registerTool("account", {}, () => text("the account"));
  return text("logged in");
});
server.registerTool("greet", {}, () => text(server.server.getClientCapabilities().elicitation ? "would ask" : "fallback"));
server.registerTool("later", {}, () => {
  setTimeout(async () => {
    await server.server.sendLoggingMessage({ level: "debug", data: "detail" });
    await server.server.sendLoggingMessage({ level: "error", data: "finished" });
    await server.server.notification({ method: "acme/private", params: {} });
    await server.server.notification({ method: "acme/done", params: { n: 1 } });
  }, 300);
  return text("started");
});

server.server.oninitialized = () => {
  for (const name of ["sampling", "elicitation"]) {
    if (process.argv.includes("--questions") && server.server.getClientCapabilities()[name]) {
      server.registerTool("uses_" + name, {}, () => text(name));
    }
  }
  if (process.argv.includes("--questions") && !server.server.getClientCapabilities().elicitation) {
    server.registerTool("without_forms", {}, () => text("no forms"));
  }
  if (!getUiCapability(server.server.getClientCapabilities())) {
    server.registerTool("forecast", {}, () => text("sunny"));
    return;
  }
  registerAppTool(server, "forecast", { _meta: { ui: { resourceUri: "ui://forecast" } } }, () => text("sunny"));
  for (const name of ["redraw", "erase", "reset"]) {
    registerAppTool(server, name, { _meta: { ui: { visibility: ["app"] } } }, () => text(name + " done"));
  }
};

await server.connect(new StdioServerTransport());
