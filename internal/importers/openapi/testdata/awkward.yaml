openapi: 3.1.0
servers: [{url: "https://api.example.com/v1"}]
paths:
  /items:
    get:
      operationId: items
      parameters:
        - {name: tenant, in: query, schema: {type: string}}
        - {name: X-Code, in: header, schema: {type: string}}
        - {name: sid, in: cookie, schema: {type: string}}
        - {name: Time<, in: query, schema: {type: integer, enum: ["1", "2"]}}
        - {name: größe, in: query, schema: {type: string}}
  /other:
    servers: [{url: /v2}]
    get: {operationId: other}
  /far:
    get: {operationId: far, servers: [{url: "https://files.example.com/v1"}]}
  /up:
    post:
      operationId: up
      requestBody:
        content:
          multipart/form-data:
            schema: {properties: {meta: {type: object}, tree: {$ref: "#/components/schemas/Tree"}}}
components:
  schemas:
    Tree: {type: [string, object], additionalProperties: {$ref: "#/components/schemas/Tree"}}
  securitySchemes:
    main: {type: apiKey, in: query, name: tenant}
