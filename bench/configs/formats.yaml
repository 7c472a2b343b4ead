# Params that have a checked format.
tools:
  count:
    description: Count events
    params:
      events:
        type: array
        items:
          type: object
          properties:
            id: {type: integer}
            title: {type: string}
            at: {type: string, format: date-time}
    respond:
      count: ${{ len(params.events) }}
