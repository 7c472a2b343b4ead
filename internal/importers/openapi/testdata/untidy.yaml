openapi: 3.1.0
servers: [{url: "https://{host}/v1/", variables: {host: {default: shop.example.com}}}]
security: [{key: []}]
paths:
  /items/{id}:
    parameters: [{$ref: "parts.yaml#/id"}]
    get:
      operationId: getItem
      summary: "Reads ${{ env.HOME }} literally"
      tags: [read]
      parameters:
        - {name: "filter[id]", in: query, explode: false, schema: {type: array}}
        - {name: limit, in: query, schema: {type: integer, default: 10, minimum: 0, exclusiveMinimum: true}}
        - {name: more, in: query, schema: {type: object}}
        - {name: X-Key, in: header, schema: {type: string}}
        - {name: X-Code, in: header, schema: {type: string, pattern: "^(?!x)"}}
        - {name: seen, in: cookie, schema: {type: string, pattern: "("}}
      responses:
        2XX:
          content:
            application/xml: {}
            application/json: {schema: {$ref: "#/components/schemas/Item"}, example: {name: pen}}
    put:
      operationId: getItem
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Item"}}}}
    delete:
      parameters: [{$ref: "#/components/parameters/gone"}]
  /pets:
    post:
      operationId: add pet
      requestBody: {content: {application/vnd.pet+json: {schema: {$ref: "#/components/schemas/Pet"}}}}
  /files/{undeclared}:
    post:
      operationId: upload
      requestBody:
        content:
          multipart/form-data:
            schema: {properties: {pages: {items: {type: string, format: binary}}, where: {type: object}}}
            encoding: {where: {style: deepObject}}
    put:
      operationId: store
      requestBody: {content: {image/png: {}}}
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Key}
  schemas:
    Item:
      required: [created, name]
      allOf:
        - properties: {created: {type: string, readOnly: true}, id: {type: integer}}
        - properties:
            name: {type: string}
            size: {type: string, enum: [1, big], nullable: true}
            parent: {$ref: "parts.yaml#/Folder"}
    Pet:
      oneOf: [{$ref: "#/components/schemas/Cat"}, {$ref: "#/components/schemas/Pet"}]
    Cat:
      allOf: [{$ref: "#/components/schemas/Pet"}, {properties: {lives: {type: integer}}}]
