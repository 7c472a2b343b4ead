use: [{pack: ./pack.yaml, prefix: p_}]
upstreams:
  api: {type: http, url: "http://127.0.0.1"}
rules:
  - match: {name: [lookup, p_fetch]}
    after: [{http: {upstream: api, method: POST, path: /audit}}]
  - match: {name: drop}
    confirm: true
flows:
  find:
    params: {id: string}
    http: {upstream: api, path: "/users/${{ params.id }}"}
    mock: {respond: {name: mocked}}
  sampled: {result: {n: {const: 7}}, http: {upstream: api}}
tools:
  lookup: {steps: [{call: {flow: find, params: {id: a}}, as: user}], respond: "${{ user.name }}"}
  sample: {call: sampled}
  by_tool: {call: {tool: lookup}}
  drop: {http: {upstream: api, method: DELETE}, respond: dropped}
tests:
  - name: a flow by itself
    flow: find
    params: {id: b}
    upstreams: {api: [{json: {name: Bob}}]}
    expect: {result: {name: Bob}, requests: [{path: /users/b}]}
  - {name: its params are checked, flow: find, expect: {error: {code: -32602}}}
  - {name: its mock, flow: find, params: {id: b}, mock: true, expect: {result: {name: mocked}}}
  - name: a route runs with its rules
    call: by_tool
    upstreams: {api: [{json: {name: Ada}}, {}]}
    expect: {result: Ada, requests: [{path: /users/a}, {path: /audit}]}
  - {name: a mocked route uses its flow's mock and its rules send nothing, call: by_tool, mock: true, expect: {result: mocked, requests: []}}
  - {name: a flow with no mock gives an example, call: sample, mock: true, expect: {result: {n: 7}}}
  - {name: declined, call: drop, answers: {confirm: {action: decline}}, expect: {error: {code: 400}, requests: []}}
  - {name: accepted, call: drop, answers: {confirm: {action: accept}}, upstreams: {api: [{}]}, expect: {result: dropped}}
  - name: the config's test of a pack's tool has the config's rules
    call: p_fetch
    upstreams: {p_pack/api: [{json: 1}], api: [{}]}
    expect: {requests: [{upstream: p_pack/api}, {upstream: api}]}
