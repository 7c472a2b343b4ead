server: {version: "2"}
extensions: {com.example/new: {}, com.example/tuned: {level: 2}, com.example/same: {b: 2, a: 1}}
schemas:
  Query: {q: {type: string, maxLength: 10}}
upstreams:
  renamed: {type: mcp, url: "http://127.0.0.1:1/mcp", expose: {tools: ["get_*"], methods: ["up/*"], prompts: ["*"], exclude: [get_secret]}}
notifications:
  t/out: {params: {n: number}}
  t/in: {params: {n: integer}, steps: [{state: {incr: n}}]}
methods:
  t/new: {respond: {}}
  t/required: {params: {a: string, b: string}, respond: {}}
  t/optional: {params: {a: string, b: {type: string, optional: true}}, respond: {}}
  t/shared: {params: {$ref: "#/schemas/Query"}, respond: {}}
  t/untyped: {params: {a: string}, respond: {}}
  t/weaker: {result: {id: {type: string, optional: true}}, respond: {id: a}}
  t/unchecked: {respond: {id: a}}
  t/guarded: {allow: 'caller.id != ""', requires: [com.example/new], respond: {}}
  t/reguarded: {allow: 'caller.id == "root"', respond: {}}
  t/rewritten: {respond: {v: 2}}
  t/mocked: {mock: {respond: {}}}
  t/twin: {description: Two, steps: [{notify: {method: t/out, params: {n: 1}}}], fail: {code: 409, message: busy}}
tools:
  asks: {steps: [{ask: {where: {method: roots/list}}}], respond: ok}
  user: {mcp: {upstream: renamed, tool: get_user}}
  get_order: {allow: 'caller.id != ""', mcp: renamed}
resources:
  t://doc: {mime_type: text/html, respond: a}
