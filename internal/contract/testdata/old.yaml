server: {version: "1"}
extensions: {com.example/gone: {}, com.example/tuned: {level: 1}, com.example/same: {a: 1, b: 2}}
schemas:
  Query: {q: string}
upstreams:
  a: {type: mcp, url: "http://127.0.0.1:1/mcp", expose: {tools: ["get_*", "put_*"], methods: [up/one], prompts: ["*"]}}
notifications:
  t/gone: {}
  t/out: {params: {n: integer}}
  t/in: {params: {n: number}, steps: [{state: {incr: n}}]}
methods:
  t/gone: {respond: {}}
  t/required: {params: {a: string}, respond: {}}
  t/optional: {params: {a: string}, respond: {}}
  t/shared: {params: {$ref: "#/schemas/Query"}, respond: {}}
  t/untyped: {respond: {}}
  t/weaker: {result: {id: string}, respond: {id: a}}
  t/unchecked: {result: {id: string}, respond: {id: a}}
  t/guarded: {respond: {}}
  t/reguarded: {allow: 'caller.id != ""', respond: {}}
  t/rewritten: {respond: {v: 1}}
  t/mocked: {respond: {}}
  t/twin: {as_tool: twin, description: One, respond: {}}
tools:
  asks: {respond: ok}
resources:
  t://doc: {mime_type: text/plain, respond: a}
