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
