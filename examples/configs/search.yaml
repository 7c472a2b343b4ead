# A complete extension with no backend: it advertises a capability, checks its params
# and reports progress while it answers.
#
#   mcpproxy call -c search.yaml acme/search '{"query": "mcp", "limit": 3}'
server:
  name: acme-search
  version: 1.0.0

extensions:
  com.example/feature-flags:
    flags: [dark-mode, beta-search]

notifications:
  acme/searchProgress:
    params: {stage: string, pct: number}

methods:
  acme/search:
    description: Search the catalogue
    as_tool: search # also a tool, for clients that know no custom methods
    params:
      query: string
      limit: {type: integer, minimum: 0, maximum: 1000, default: 10}
    result:
      items: {type: array, items: {type: string}}
    steps:
      - notify: {method: acme/searchProgress, params: {stage: start, pct: 0}}
      - let:
          items: ${{ map(0..params.limit - 1, params.query + "-" + string(#)) }}
      - notify: {method: acme/searchProgress, params: {stage: done, pct: 1}}
    respond:
      items: ${{ items }}

tests:
  - name: a search reports its progress and answers
    call: acme/search
    params: {query: mcp, limit: 2}
    expect:
      result: {items: [mcp-0, mcp-1]}
      notifications:
        - {method: acme/searchProgress, params: {stage: start}}
        - {method: acme/searchProgress, params: {stage: done}}
  - name: a search needs a query
    call: search
    expect: {error: {code: -32602}, notifications: []}
