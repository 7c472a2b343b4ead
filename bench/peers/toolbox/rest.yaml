# configs/rest.yaml's get_order, for Google's MCP Toolbox.
kind: source
name: shop
type: http
baseUrl: ${UPSTREAM_URL}
allowPrivateNetworks: true
headers:
  Authorization: Bearer ${SHOP_TOKEN}
---
kind: tool
name: get_order
type: http
source: shop
description: Look up an order
method: GET
path: /orders/{{.id}}
pathParams:
  - {name: id, type: string, description: The order}
