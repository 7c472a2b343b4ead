# A REST API, passed on as text or reshaped. With a secret, each reply is searched for it.
secrets:
  shop: {env: SHOP_TOKEN}

upstreams:
  shop:
    type: http
    url: ${{ env.UPSTREAM_URL }}
    auth: {bearer: "${{ secrets.shop }}"}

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
