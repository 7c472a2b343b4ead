# A layer over local.yaml, which moves the search into a flow.
flows:
  search:
    params: {query: string, limit: integer}
    respond:
      items: ${{ map(0..params.limit - 1, params.query + "-" + string(#)) }}

methods:
  acme/search:
    call: {flow: search, params: {query: "${{ params.query }}", limit: "${{ params.limit }}"}}
