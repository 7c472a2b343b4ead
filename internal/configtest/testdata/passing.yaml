tests:
  - name: subsets and exact numbers
    call: t/echo
    params: {a: {b: 1.50, c: 2}, id: 12345678901234567890123, none: null}
    expect: {result: {a: {b: 1.5}, id: 12345678901234567890123, none: null}}
  - {name: starting state, call: t/count, state: {n: 41}, expect: {result: 42}}
  - {name: fresh state, calls: [{call: t/bump}, {call: t/count, expect: {result: 2}}]}
  - {name: now, calls: [{advance: 90m, call: t/now, expect: {result: "2030-01-01 01:30"}}]}
  - name: who calls
    caller: {id: ci, scopes: [read], claims: {team: ops}}
    client: {name: editor}
    headers: {X-A: b}
    calls:
      - {call: t/who, expect: {result: [ci, ops, editor, b]}}
      - {call: t/who, caller: guest, expect: {error: {code: 403}}}
  - name: sleeps overlap
    call: t/naps
    params: {naps: [3000, 1000, 2000, 4000]}
    expect:
      notifications: [{params: {after: 1000}}, {params: {after: 2000}}, {params: {after: 3000}}, {params: {after: 4000}}]
      that: elapsed_ms == 5000
  - {name: sleeps time out, call: t/naps, params: {naps: [1, 60000]}, expect: {that: error.code == 504 && elapsed_ms == 10000}}
  - name: a failure cancels the steps beside it
    call: t/race
    upstreams: {api: [{status: 503, delay: 1s}]}
    expect: {error: {code: 502}, that: elapsed_ms == 1000}
  - name: concurrent steps wait for one slow login, and get their replies in order
    call: t/fan
    upstreams: {portal: [{delay: 1s, headers: {Set-Cookie: sid=abcdefgh}}, {text: A, delay: 2s}, {text: B, delay: 1s}, {text: C}]}
    expect:
      result: [A, B, C]
      requests: [{form: {user: me}}, {path: /a, headers: {cookie: sid=abcdefgh}}, {path: /b}, {path: /c}]
      that: elapsed_ms == 3000
  - name: faults of the network, from replies that the calls share
    upstreams: {api: [{unreachable: true}, {delay: 1m}], peer: [{unreachable: true}, {delay: 1m}]}
    calls:
      - {call: t/get, expect: {error: {code: 503}, requests: [{path: /thing}]}}
      - {call: t/get, expect: {error: {code: 504}, that: elapsed_ms == 20000}}
      - {call: peer/a, expect: {error: {code: 503}}}
      - {call: peer/a, expect: {error: {code: 504}, that: elapsed_ms == 5000}}
  - {name: tokens are free, call: t/oauth, upstreams: {oauth: [{}]}, expect: {requests: [{headers: {authorization: Bearer test-token}}]}}
  - name: what is exposed
    calls:
      - call: p_find
        upstreams: {peer: [{notifications: [{method: peer/busy, params: {n: 1}}], result: {isError: true, content: [{type: text, text: lost}]}}]}
        expect: {error: {message: lost}, notifications: [{method: peer/busy}], requests: [{tool: find}]}
      - {call: peer/a, upstreams: {peer: [{error: {code: 7, data: [1]}}]}, expect: {error: {code: 7, data: [1]}}}
      - {prompt: p_hello, upstreams: {peer: [{result: {messages: []}}]}, expect: {requests: [{prompt: hello}]}}
      - {resource: "peer://a", upstreams: {peer: [{result: {contents: []}}]}, expect: {requests: [{params: {uri: "peer://a"}}]}}
  - {name: lists, call: tools/list, expect: {that: '"sure" in map(result.tools, .name)'}}
  - {name: mocks, mock: true, calls: [{call: t/get, expect: {result: {mocked: true}}}, {call: draft, expect: {result: soon}}]}
  - {name: a field of the result schema, call: t/typed, expect: {that: result.n == 1}}
  - name: a notification that only a mock handles
    mock: true
    calls: [{call: t/drafted}, {call: t/count, expect: {result: 2}}]
