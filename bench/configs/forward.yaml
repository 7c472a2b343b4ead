# Another MCP server's tool. It is declared, not exposed, so that the proxy validates params as the peers do.
upstreams:
  backend:
    type: mcp
    url: ${{ env.UPSTREAM_URL }}/mcp

tools:
  search:
    description: Search the catalogue
    params:
      query: string
      limit: {type: integer, minimum: 0, maximum: 1000, default: 10}
    mcp: backend
