pack: {}
upstreams:
  api: {type: http, url: "http://127.0.0.1"}
state: {n: 1}
flows:
  find: {steps: [{state: {incr: n}, as: n}], respond: "${{ n }}"}
tools:
  fetch: {http: {upstream: api, path: /packed}}
tests:
  - name: it knows its own names, and none of the config's rules
    call: fetch
    upstreams: {api: [{json: {a: 1}}]}
    expect: {result: {a: 1}, requests: [{upstream: api, path: /packed}]}
  - {name: its flow and its state, flow: find, expect: {result: 2}}
  - {name: a test's state is the pack's, flow: find, state: {n: 10}, expect: {result: 11}}
