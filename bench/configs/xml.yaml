# A REST API that answers in XML.
upstreams:
  shop:
    type: http
    url: ${{ env.UPSTREAM_URL }}

tools:
  order_lines:
    description: Count an order's lines
    params: {id: string}
    http:
      upstream: shop
      path: /xml/${{ params.id }}
    respond:
      count: ${{ len(response.body.order.line) }}
