secrets:
  key: {env: KEY}
upstreams:
  api: {type: http, url: "http://127.0.0.1:1/v1", timeout: 20s, auth: {bearer: "${{ secrets.key }}"}}
  oauth:
    type: http
    url: http://127.0.0.1:1
    auth: {oauth2: {token_url: "http://127.0.0.1:1/token", client_id: me, client_secret: "${{ secrets.key }}"}}
  portal:
    type: http
    url: http://127.0.0.1:1
    auth:
      login:
        steps: [{http: {upstream: portal, path: /login, form: {user: me}}}, {respond: signed-in}]
  peer:
    type: mcp
    url: http://127.0.0.1:1/mcp
    timeout: 5s
    expose: {tools: ["*"], prompts: ["*"], resources: ["peer://*"], methods: ["peer/*"], exclude: [hidden], prefix: p_}
notifications:
  t/drafted: {mock: {steps: [{state: {incr: n}}]}}
  t/bump:
    steps: [{state: {incr: n}}]
methods:
  t/typed: {result: {n: integer}, respond: {n: 1}}
  t/echo: {respond: "${{ params }}"}
  t/get: {http: {upstream: api, path: /thing}, mock: {respond: {mocked: true}}}
  t/oauth: {http: {upstream: oauth, path: /}}
  t/broken: {respond: "${{ params.a + 1 }}"}
  t/now: {respond: "${{ now().UTC().Format('2006-01-02 15:04') }}"}
  t/count:
    steps: [{state: {incr: n}, as: n}]
    respond: ${{ n }}
  t/who:
    allow: '"read" in caller.scopes'
    respond: ["${{ caller.id }}", "${{ caller.claims.team }}", "${{ client.name }}", "${{ request.headers['x-a'] }}"]
  t/naps:
    timeout: 10s
    steps:
      - each:
          in: ${{ params.naps }}
          concurrency: 3
          steps:
            - sleep: ${{ item }}ms
            - notify: {method: t/woke, params: {after: "${{ item }}"}}
    respond: rested
  t/race:
    steps:
      - parallel: [{sleep: 20s}, {http: {upstream: api, path: /thing}}]
    respond: done
  t/fan:
    steps:
      - as: all
        each: {in: [a, b, c], concurrency: 3, steps: [{http: {upstream: portal, path: "/${{ item }}"}}]}
    respond: ${{ map(all, .body) }}
  t/spin: {respond: "${{ count(1..params.n, count(1..params.n, # > 0) > 0) }}"}
tools:
  sure:
    steps: [{ask: {ok: {method: elicitation/create, params: {message: Sure, requestedSchema: {type: object, properties: {}}}}}}]
    respond: done
  draft:
    mock: {respond: soon}
