# These tests pass whether or not a rule makes tasks of the tools.
secrets:
  key: {env: KEY}
upstreams:
  api: {type: http, url: "http://127.0.0.1:1", timeout: 5m}
  portal:
    type: http
    url: http://127.0.0.1:1
    auth:
      login:
        steps: [{http: {upstream: portal, path: /login, form: {user: me}}}, {respond: signed-in}]
  peer: {type: mcp, url: "http://127.0.0.1:1/mcp", expose: {tools: [find]}}
x-form: &form
  method: elicitation/create
  params: {message: How many, requestedSchema: {type: object, required: [n], properties: {n: {type: integer}}}}
triggers:
  done:
    webhook: {hmac_sha256: "${{ secrets.key }}", header: X-Signature}
    dedupe: params.id
    steps: [{state: {set: "job/${{ params.id }}", value: "${{ params }}", shared: true}}, {sleep: 1s}]
    respond: noted
tools:
  echo: {params: {type: object}, respond: "${{ params.v }}"}
  constant: {respond: hello}
  raw: {respond_raw: {content: [{type: text, text: as it is}]}}
  fetch: {http: {upstream: api, path: /file}}
  refuses: {steps: [{fail: {code: 409, message: taken, data: {by: me}}}]}
  who: {respond: ["${{ caller.id }}", "${{ caller.claims.team }}", "${{ client.name }}", "${{ request.headers['x-a'] }}"]}
  count: {steps: [{state: {incr: n}, as: n}], respond: "${{ n }}"}
  asks:
    steps: [{ask: {first: *form}}, {sleep: 1s}, {ask: {second: *form}}]
    respond: ${{ first.content.n + second.content.n }}
  job:
    timeout: 10m
    steps:
      - {http: {upstream: api, method: POST, path: /jobs}, as: job}
      - notify: {method: notifications/progress, params: {progress: 1, total: 2}}
      - notify: {method: notifications/message, params: {level: info, data: started}}
      - {state: {wait: "job/${{ job.body.id }}", shared: true}, as: done}
    respond: ${{ done.file }}
    on_cancel: [{http: {upstream: api, method: DELETE, path: "/jobs/${{ job.body.id }}"}}]
  fan:
    steps:
      - as: all
        each: {in: [a, b], concurrency: 2, steps: [{http: {upstream: portal, path: "/${{ item }}"}}]}
    respond: ${{ map(all, .body) }}
tests:
  - name: values of each type
    calls:
      - {call: echo, params: {v: text}, expect: {result: text}}
      - {call: echo, params: {v: "7"}, expect: {result: "7"}}
      - {call: echo, params: {v: 7}, expect: {result: 7}}
      - {call: echo, params: {v: ""}, expect: {result: ""}}
      - {call: echo, params: {v: [1, {a: b}]}, expect: {result: [1, {a: b}]}}
      - {call: echo, params: {v: {id: 12345678901234567890123}}, expect: {result: {id: 12345678901234567890123}}}
      - {call: echo, params: {v: null}, expect: {result: null}}
      - {call: constant, expect: {result: hello, that: elapsed_ms == 0}}
      - {call: raw, expect: {result: {content: [{text: as it is}]}}}
      - {call: fetch, upstreams: {api: [{text: the key is a-long-secret}]}, expect: {result: "the key is ***"}}
      - {call: fetch, upstreams: {api: [{json: {a: 1}}]}, expect: {result: {a: 1}}}
      - {call: fetch, upstreams: {api: [{text: PNG, headers: {Content-Type: image/png}}]}, expect: {result: UE5H}}
  - name: errors
    calls:
      - {call: refuses, expect: {error: {code: 409, message: taken, data: {by: me}}}}
      - {call: fetch, upstreams: {api: [{unreachable: true}]}, expect: {error: {code: 503}}}
      - {call: find, upstreams: {peer: [{result: {isError: true, content: [{type: text, text: lost}]}}]}, expect: {error: {message: lost}}}
  - name: an exposed tool
    call: find
    upstreams: {peer: [{notifications: [{method: peer/busy}], result: {content: []}}]}
    expect: {result: {content: []}, notifications: [{method: peer/busy}], requests: [{tool: find}]}
  - {name: who calls, call: who, caller: {id: ci, claims: {team: ops}}, client: {name: editor}, headers: {X-A: b}, expect: {result: [ci, ops, editor, b]}}
  - {name: starting state, call: count, state: {n: 41}, expect: {result: 42}}
  - name: answers
    call: asks
    answers: {first: {action: accept, content: {n: 1}}, second: {action: accept, content: {n: 2}}}
    expect: {result: 3, that: elapsed_ms == 1000}
  - {name: an invalid answer, call: asks, answers: {first: {action: accept, content: {n: x}}}, expect: {error: {code: -32602}}}
  - name: concurrent steps and a login
    call: fan
    upstreams: {portal: [{delay: 1s, headers: {Set-Cookie: sid=abcdefgh}}, {text: A, delay: 2s}, {text: B, delay: 1s}]}
    expect: {result: [A, B], that: elapsed_ms == 3000}
  - name: a webhook ends the wait, and outlasts the call
    call: job
    upstreams: {api: [&started {json: {id: 7}}]}
    during:
      - {advance: 9s, trigger: done, params: {id: 8, file: other.csv}}
      - advance: 1m
      - {trigger: done, params: {id: 7, file: sales.csv}, expect: {result: noted, requests: [], that: elapsed_ms == 1000}}
    expect:
      result: sales.csv
      notifications: [{params: {progress: 1}}, {params: {data: started}}]
      requests: [{method: POST}]
      that: elapsed_ms == 70000
  - name: an item has its own answers and replies, and the call sees its requests
    call: fetch
    upstreams: {api: [{text: slow, delay: 10s}]}
    during:
      - {call: asks, answers: {first: &one {action: accept, content: {n: 1}}, second: *one}, expect: {result: 2}}
      - {call: fetch, upstreams: {api: [{text: quick}]}, expect: {result: quick, requests: [{}]}}
    expect: {result: slow, requests: [{}, {}]}
  - name: equal deliveries overlap
    trigger: done
    params: {id: 1}
    during: [{trigger: done, params: {id: 1}, expect: {result: noted}}]
    expect: {result: noted}
  - name: a cancel
    call: job
    cancel_after: 2m
    upstreams: {api: [*started, {delay: 1s}]}
    expect: {error: {code: 499}, requests: [{method: POST}, {method: DELETE, path: /jobs/7}], that: elapsed_ms == 121000}
  - {name: a timeout, call: job, upstreams: {api: [*started]}, expect: {error: {code: 504}, that: elapsed_ms == 600000}}
