# A REST API, passed on as text or reshaped.
upstreams:
  shop:
    type: http
    url: ${{ env.UPSTREAM_URL }}

tools:
  get_order:
    description: Look up an order
    params: {id: string}
    http:
      upstream: shop
      path: /orders/${{ params.id }}
      parse: text

  order_total:
    description: Total an order
    params: {id: string}
    http:
      upstream: shop
      path: /orders/${{ params.id }}
    respond:
      id: ${{ response.body.order_id }}
      total: ${{ response.body.total_cents / 100 }}
