// Writes the public data that tests read from TEST_DATA_DIR. All of it comes from installed packages.
//
//   node assemble.mjs FOLDER ALERTMANAGER_BINARY
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { runInNewContext } from "node:vm";

import * as oldSDK from "@modelcontextprotocol/sdk/types.js";
import { zodToJsonSchema } from "zod-to-json-schema";

const [folder, alertmanager] = process.argv.slice(2);
const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");

function write(name, content) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content, null, 2));
}

function copyOpenAPIExamples() {
  for (const [name, source] of Object.entries({
    "petstore.swagger2.json": "2.0/json/petstore.json",
    "petstore.oas30.yaml": "3.0/yaml/petstore.yaml",
    "circular-request-bodies.oas30.json": "3.0/json/circular-request-bodies.json",
    "polymorphism.oas30.json": "3.0/json/polymorphism.json",
    "parameters-style.oas31.json": "3.1/json/parameters-style.json",
  })) {
    write(`openapi/${name}`, read(`node_modules/@readme/oas-examples/${source}`));
  }
}

// The conformance suite's bundle holds the specification's schemas as object literals, oldest first.
function extractMCPSchemas() {
  const revisions = ["2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"];
  const bundle = read("../../e2e/node/node_modules/@modelcontextprotocol/conformance/dist/index.js");
  const literals = bundle.match(/\{\$schema:`[^`]*`,(?:definitions|\$defs):\{Annotations:.*?\}(?=,\w+=\{\$schema|;const )/gs) ?? [];
  if (literals.length !== revisions.length) {
    throw new Error(`the conformance suite has ${literals.length} schemas where ${revisions.length} were expected`);
  }
  revisions.forEach((revision, i) => {
    const schema = runInNewContext(`(${literals[i]})`);
    // The suite's copies predate a correction in the specification: a form's number field may have fractions.
    for (const field of Object.values((schema.$defs ?? schema.definitions).NumberSchema?.properties ?? {})) {
      if (field.type === "integer") field.type = "number";
    }
    write(`mcp-schema/${revision}.json`, schema);
  });
}

// The suite lacks the first revision, so its schema is made from the types of an SDK that speaks no later one.
function convertFirstMCPSchema() {
  const definitions = {};
  for (const [name, type] of Object.entries(oldSDK)) {
    if (name.endsWith("Schema")) {
      const { $schema, ...schema } = zodToJsonSchema(type, { $refStrategy: "none", removeAdditionalStrategy: "strict" });
      definitions[name.replace(/Schema$/, "")] = schema;
    }
  }
  write(`mcp-schema/${oldSDK.LATEST_PROTOCOL_VERSION}.json`, { $schema: "http://json-schema.org/draft-07/schema#", definitions });
}

// Alertmanager's binary holds its own document. It is JSON, which is also YAML.
function extractAlertmanagerDocument() {
  const documents = readFileSync(alertmanager, "utf8").match(/\{\n {2}"consumes": \[\n.*?\n\}/gs) ?? [];
  const document = documents.find((text) => text.includes('"title": "Alertmanager API"'));
  if (!document) {
    throw new Error(`${alertmanager} holds no OpenAPI document`);
  }
  write("openapi/alertmanager-v2.swagger2.yaml", JSON.parse(document));
}

copyOpenAPIExamples();
extractMCPSchemas();
convertFirstMCPSchema();
extractAlertmanagerDocument();
