# Serves a REST service as one custom method and two tools. SHOP_URL says where the service is.
upstreams:
  shop:
    type: http
    url: ${{ env.SHOP_URL ?? "http://127.0.0.1:8081" }}

methods:
  shop/getOrder:
    as_tool: get_order
    description: Look up one order
    params: {id: string}
    result: {id: string, total: number}
    steps:
      - http:
          upstream: shop
          path: /orders/${{ params.id }}
          ok_status: [404] # left for the next step to put into words
      - if: response.status == 404
        fail:
          code: 404
          message: No order ${{ params.id }}
    respond:
      id: ${{ response.body.order_id }}
      total: ${{ response.body.total_cents / 100 }}

tools:
  add_note:
    description: Attach a note to an order
    params:
      id: string
      text: string
      author: {type: string, optional: true}
    http:
      upstream: shop
      path: /orders/${{ params.id }}/notes
      json:
        text: ${{ params.text }}
        author: ${{ params.author }} # the key is dropped when there is no author

tests:
  - name: an order's total is given in whole units
    call: shop/getOrder
    params: {id: "17"}
    upstreams:
      shop: [{json: {order_id: "17", total_cents: 1250}}]
    expect:
      result: {id: "17", total: 12.5}
      requests: [{method: GET, path: /orders/17}]
  - name: a missing order is put into words
    call: get_order
    params: {id: "18"}
    upstreams:
      shop: [{status: 404}]
    expect:
      error: {code: 404, message: No order 18}
  - name: a note with no author has no such key
    call: add_note
    params: {id: "17", text: Leave it at the door}
    upstreams:
      shop: [{status: 201, json: {}}]
    expect:
      requests: [{method: POST, path: /orders/17/notes}]
      that: keys(requests[0].json) == ["text"]
