// Runs a copy of a Postman collection with newman. The copy has no scripts, and can reach only one server on loopback.
//
// Reads its settings as JSON, writes copy.json in their folder, and prints what the test needs to call the same
// requests. Each request of the copy has its number in the header X-Item.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import newman from "newman";
import sdk from "postman-collection";

const { collection: path, origin, folder, anyValue, fileText } = JSON.parse(readFileSync(0, "utf8"));
if (new URL(origin).hostname !== "127.0.0.1") throw new Error(`${origin} is not on loopback`);
for (const name of Object.keys(process.env)) {
  if (/_proxy$/i.test(name)) delete process.env[name];
}

const file = JSON.parse(readFileSync(path, "utf8"));
const copy = file.collection ?? file;
const items = [];

// Any other kind would sign the request, or ask a server for a token.
function keepPlainAuth(holder) {
  const auth = holder.auth;
  if (auth?.type && !["noauth", "basic", "bearer", "apikey", "oauth2"].includes(auth.type)) holder.auth = { type: "noauth" };
  if (auth?.type === "oauth2") {
    const settings = Array.isArray(auth.oauth2) ? auth.oauth2 : Object.entries(auth.oauth2 ?? {}).map(([key, value]) => ({ key, value }));
    auth.oauth2 = settings.filter(({ key, value }) => ["headerPrefix", "addTokenTo"].includes(key) || (key === "accessToken" && value));
    if (!auth.oauth2.some(({ key }) => key === "accessToken")) auth.oauth2.push({ key: "accessToken", value: "{{access_token}}" });
  }
}

function confine(item) {
  delete item.event;
  keepPlainAuth(item);
  if (item.item) {
    item.item = item.item.filter((child) => child.item || String(new sdk.Request(child.request).url));
    return item.item.forEach(confine);
  }
  const request = (item.request = typeof item.request === "string" ? { url: item.request } : item.request);
  keepPlainAuth(request);
  delete request.proxy;
  delete request.certificate;
  const { path, query, variable } = new sdk.Url(request.url).toJSON();
  request.url = { host: ["{{recorder}}"], path: path ?? [""], query, variable };
  const headers = typeof request.header === "string" ? sdk.Header.parse(request.header) : (request.header ?? []);
  request.header = [...headers.filter(({ key }) => key?.toLowerCase() !== "host"), { key: "X-Item", value: String(items.length) }];
  const fields = [...(query ?? []), ...(request.body?.urlencoded ?? []), ...(request.body?.formdata ?? [])];
  for (const field of fields) {
    if (field.type === "file") field.src = "upload.txt";
  }
  if (request.body?.mode === "file") request.body.file = { src: "upload.bin" }; // newman takes a missing Content-Type from the name
  const disabled = fields.filter((field) => field.disabled && !fields.some((other) => other.key === field.key && !other.disabled));
  items.push({ name: item.name, disabled: disabled.map((field) => field.key ?? "") });
}
confine(copy);
copy.variable = [...(copy.variable ?? []).filter(({ key }) => key !== "recorder"), { key: "recorder", value: `${origin}/base` }];

// The environment gives a number to each variable that has no value, and one that matches anything to dynamic ones.
const values = Object.fromEntries(copy.variable.filter((v) => !v.disabled && String(v.value ?? "")).map((v) => [v.key ?? v.id, String(v.value)]));
const environment = [];
for (const [, name] of JSON.stringify(copy).matchAll(/\{\{([^{}]+)\}\}/g)) {
  if (!Object.hasOwn(values, name)) {
    values[name] = name.startsWith("$") ? anyValue : String(700000001 + environment.length);
    environment.push({ key: name, value: values[name] });
  }
}

const parsed = new sdk.Collection(copy);
parsed.forEachItem((item) => {
  const url = sdk.Property.replaceSubstitutions(String(item.request.url), values);
  if (new URL(url).origin !== origin || item.getEvents().length) throw new Error(`${item.name} has a script or another host`);
});
writeFileSync(join(folder, "copy.json"), JSON.stringify(copy));
for (const name of ["upload.txt", "upload.bin"]) writeFileSync(join(folder, name), fileText);

const limits = { workingDir: folder, insecureFileRead: false, ignoreRedirects: true, timeoutRequest: 10_000 };
newman.run({ collection: copy, environment: { values: environment }, ...limits }, (error, summary) => {
  if (error) throw error;
  console.log(JSON.stringify({ items, values, failures: summary.run.failures.map((f) => `${f.source?.name}: ${f.error.message}`) }));
});
