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
