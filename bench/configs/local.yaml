# Answered with no upstream.
methods:
  acme/search:
    description: Search the catalogue
    as_tool: search
    params: &search
      query: string
      limit: {type: integer, minimum: 0, maximum: 1000, default: 10}
    respond:
      items: ${{ map(0..params.limit - 1, params.query + "-" + string(#)) }}

tools:
  search_with_progress:
    description: Search the catalogue
    params: *search
    steps:
      - notify: {method: notifications/progress, params: {progress: 0, total: 1, message: start}}
      - let:
          items: ${{ map(0..params.limit - 1, params.query + "-" + string(#)) }}
      - notify: {method: notifications/progress, params: {progress: 1, total: 1, message: done}}
    respond:
      items: ${{ items }}

  count:
    description: Count records
    params:
      records:
        type: array
        items:
          type: object
          properties:
            id: {type: integer}
            name: {type: string}
            tags: {type: array, items: {type: string}}
          required: [id, name, tags]
          additionalProperties: false
    respond:
      count: ${{ len(params.records) }}
