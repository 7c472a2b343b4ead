# Stands in front of an existing MCP server, at BACKEND_URL. Everything that it offers is relayed,
# and calls to acme/search are first held to tighter limits.
upstreams:
  backend:
    type: mcp
    url: ${{ env.BACKEND_URL ?? "http://127.0.0.1:8082/mcp" }}
    expose: all

methods:
  acme/search:
    params:
      query: {type: string, minLength: 2}
      limit: {type: integer, maximum: 50, default: 5}
    mcp: backend # takes the place of the exposed method, so the limits can't be skipped

tests:
  - name: a search is forwarded with the default limit
    call: acme/search
    params: {query: mcp}
    upstreams:
      backend: [{result: {items: [mcp-0]}}]
    expect:
      result: {items: [mcp-0]}
      requests: [{method: acme/search, params: {query: mcp, limit: 5}}]
  - name: a search past the limits never reaches the backend
    call: acme/search
    params: {query: mcp, limit: 51}
    expect: {error: {code: -32602}, requests: []}
  - name: the backend's tools are relayed
    call: echo
    params: {text: hello}
    upstreams:
      backend: [{result: {content: [{type: text, text: hello}]}}]
    expect:
      result: {content: [{text: hello}]}
      requests: [{tool: echo, params: {text: hello}}]
