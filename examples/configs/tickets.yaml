# A REST service with paged lists, and errors put into words. TICKETS_URL says where the service is.
upstreams:
  desk:
    type: http
    url: ${{ env.TICKETS_URL ?? "http://127.0.0.1:8082" }}

tools:
  list_tickets:
    description: List all the tickets that have a status
    params:
      status: {type: string, enum: [open, closed], default: open}
    cache: 10s
    steps:
      - let: {cursor: null}
      - as: pages
        repeat:
          steps:
            - http:
                upstream: desk
                path: /tickets
                query:
                  status: ${{ params.status }}
                  cursor: ${{ cursor }} # null is left out, so the first request has none
            - let:
                cursor: ${{ response.body.next_cursor }}
                items: ${{ response.body.items }} # the last value is the round's outcome
          until: cursor == nil
          max: 50
    respond:
      tickets: ${{ flatten(pages) }}

  close_ticket:
    description: Close a ticket
    params: {id: integer, reason: string}
    http:
      upstream: desk
      path: /tickets/${{ params.id }}/close
      json: {reason: "${{ params.reason }}"}
    on_error:
      - if: error.data.status == 404
        fail:
          code: 404
          message: There is no ticket ${{ params.id }}; list_tickets gives the ids
      - if: error.data.status == 409 # someone else was quicker, which is as good
        respond: {id: "${{ params.id }}", status: closed}
      - if: error.data.status == 422
        fail: ${{ join(map(response.body.errors, .message), "; ") }}

tests:
  - name: pages are joined, and remembered for ten seconds
    calls:
      - call: list_tickets
        upstreams:
          desk:
            - json: {items: [{id: 1}], next_cursor: b}
            - json: {items: [{id: 2}]}
        expect:
          result: {tickets: [{id: 1}, {id: 2}]}
          requests: [{query: {status: open}}, {query: {cursor: b}}]
      - advance: 9s
      - {call: list_tickets, expect: {result: {tickets: [{id: 1}, {id: 2}]}, requests: []}}
      - advance: 2s
      - {call: list_tickets, upstreams: {desk: [{json: {items: []}}]}, expect: {result: {tickets: []}}}
  - name: a ticket that is closed already is no failure
    call: close_ticket
    params: {id: 3, reason: solved}
    upstreams:
      desk: [{status: 409}]
    expect:
      result: {id: 3, status: closed}
