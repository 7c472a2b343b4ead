server:
  name: shop
  version: 2.1.0
  instructions: |
    Orders, for the <b>shop</b> floor.

    # Not a heading
  tls: {cert: absent.crt, key: absent.key}
secrets:
  token: {env: SHOP_TOKEN}
  key: {file: /run/secrets/absent}
upstreams:
  rest:
    type: http
    url: ${{ env.SHOP_URL }}/api
    auth: {bearer: "${{ secrets.token }}"}
  search:
    type: mcp
    url: https://${{ env.SEARCH_HOST }}/mcp
    headers: {X-Key: "${{ secrets.key }}"}
    expose: {tools: ["*"], methods: ["search/*"], exclude: ["delete*"], prefix: search_}
extensions:
  com.example/orders: {currencies: [EUR, USD]}
  com.example/bare:
schemas:
  Category:
    type: object
    required: [name]
    properties:
      name: {type: string, examples: [Tools]}
      parent: {$ref: "#/schemas/Category"}
notifications:
  shop/packed:
    extension: com.example/orders
    params: {box: {type: integer, minimum: 1}}
  shop/seen:
    params: {id: string}
    steps: [{state: {incr: seen}}]
methods:
  shop/order:
    extension: com.example/orders
    description: Places an order | or *two*.
    requires: [com.example/orders]
    allow: '"buyer" in caller.scopes'
    params:
      note: {type: string, optional: true, pattern: "^(gift|rush)$", description: "Either `a|b`\nor a ``` fence"}
      lines:
        type: array
        minItems: 1
        maxItems: 1
        items:
          type: object
          required: [sku]
          properties:
            sku: {type: string, examples: [A-1]}
            count: {type: integer, default: 1}
      pay:
        oneOf:
          - {type: object, required: [card], properties: {card: {type: string, examples: ["4242"]}}}
          - {const: cash}
    result: {id: {type: string, format: uuid}, category: {$ref: "#/schemas/Category"}}
    steps:
      - each:
          in: ${{ params.lines }}
          steps:
            - {if: item.sku == "", fail: {code: 404, message: "no article ${{ item.sku }} in stock"}}
            - notify: {method: shop/packed, params: {box: 1}}
    http: {upstream: rest, path: /orders, json: "${{ params }}"}
  shop/count:
    as_tool: count
    result: {$schema: "http://json-schema.org/draft-04/schema#", type: integer, minimum: 0, exclusiveMinimum: true, maximum: 9}
    respond: 3
  shop/draft:
    mock: {respond: {}}
tools:
  find:
    mcp: {upstream: search, tool: lookup}
  locate:
    annotations: {readOnlyHint: true}
    params:
      type: object
      $defs:
        Category: {$anchor: tree, type: array, maxItems: 1, items: {$ref: "#tree"}}
      properties:
        at: {type: array, prefixItems: [{type: number}, {type: number}], items: false, examples: [[52.5, 13.4]]}
        radius: {type: number, examples: [5]}
        tree: {$ref: "#tree"}
      dependentRequired: {radius: [at]}
    respond: here
prompts:
  thank:
    params: {times: {type: integer, default: 2}}
    respond: Thank you
resources:
  shop://orders/{id}:
    mime_type: text/plain
    respond: An order
