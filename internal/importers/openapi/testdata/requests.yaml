openapi: 3.2.0
security: [{key: []}]
paths:
  /search:
    parameters: [{name: X-Mode, in: header, required: true, schema: {type: string}}]
    get:
      operationId: search
      parameters:
        - {name: x-mode, in: header, schema: {type: string}}
        - {name: api_key, in: query, required: true, schema: {type: string}}
        - {name: the filter, in: query, schema: {type: string}}
        - {name: since, in: query, schema: {type: string, format: date-time}}
    additionalOperations:
      PURGE: {operationId: purge, parameters: [{name: X-Mode, in: header, schema: {type: string}}]}
  /whole:
    get:
      operationId: whole
      parameters:
        - {name: q, in: querystring, content: {application/x-www-form-urlencoded: {schema: {properties: {a: {type: string}, b: {type: object}}}}}}
  /{version}/defaults:
    post:
      operationId: defaults
      parameters:
        - {name: version, in: path, required: true, schema: {type: string, default: v2}}
        - {name: size, in: query, required: true, schema: {type: integer, default: "10"}}
        - {name: page, in: query, schema: {type: integer, default: 1}}
        - {name: sort, in: query, required: true, schema: {type: string, enum: [up, down], default: none}}
      requestBody: {content: {application/json: {schema: {required: [unit], properties: {unit: {type: string, default: kg}}}}}}
  /form:
    post:
      operationId: form
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {billing: {type: object}, shipping: {type: object}, loose: {type: object}, note: {type: string}}}
            encoding: {loose: {explode: true}}
  /parts:
    post:
      operationId: parts
      requestBody:
        content:
          multipart/form-data:
            schema:
              properties:
                encoded: {type: string, contentEncoding: binary}
                nullable: {anyOf: [{type: string, format: binary}, {type: "null"}]}
                untyped: {}
                many: {type: array, items: {}}
                maybe_many: {anyOf: [{type: array, items: {type: string, contentMediaType: image/gif}}, {type: "null"}]}
                by_encoding: {type: string}
                or_link: {oneOf: [{type: string, format: binary}, {type: string}]}
                stays_text: {type: string, format: byte}
                rows: {type: string}
                meta: {type: object}
                order: {type: object}
                label: {type: string}
            encoding:
              many: {contentType: application/pdf}
              by_encoding: {contentType: "image/png, image/gif"}
              rows: {contentType: text/csv}
              meta: {contentType: application/vnd.meta+json}
              order: {contentType: application/xml}
              label: {contentType: application/json}
    put:
      operationId: part_choices
      requestBody: {content: {multipart/form-data: {schema: {oneOf: [{properties: {scan: {format: binary}}}, {properties: {link: {type: string}}}]}}}}
    patch:
      operationId: unnamed_part
      requestBody: {content: {multipart/form-data: {schema: {type: string, format: binary}}}}
    delete:
      operationId: json_or_parts
      requestBody:
        content:
          application/json: {schema: &avatar {properties: {avatar: {type: string, format: binary}}}}
          multipart/form-data: {schema: *avatar}
  /raw:
    post: {operationId: raw_untyped, requestBody: {content: {application/octet-stream: {schema: {}}}}}
    put: {operationId: raw_string, requestBody: {content: {application/pdf: {schema: {type: string}}}}}
    patch: {operationId: raw_any_image, requestBody: {content: {image/*: {schema: {}}}}}
    delete: {operationId: raw_images, requestBody: {content: {image/png: {}, image/gif: {}}}}
  /text:
    post: {operationId: raw_encoded, requestBody: {content: {image/png: {schema: {type: string, contentEncoding: base64}}}}}
    put: {operationId: plain_object, requestBody: {content: {text/plain: {schema: {properties: {a: {type: integer}}}}}}}
    patch: {operationId: list_is_no_form, requestBody: {content: {multipart/form-data: {schema: {type: array}}, "*/*": {schema: {type: array}}}}}
  /vehicles:
    post: {operationId: vehicle, requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Vehicle"}}}}}
    put:
      operationId: garage
      requestBody: {content: {application/json: {schema: {properties: {parked: {type: array, items: {$ref: "#/components/schemas/Vehicle"}}}}}}}
    patch:
      operationId: mapped
      requestBody:
        content:
          application/json:
            schema:
              oneOf: [{$ref: "#/components/schemas/Car"}]
              discriminator: {propertyName: kind, mapping: {auto: Car}}
  /fields:
    post:
      operationId: conditional
      requestBody:
        content:
          application/json:
            schema:
              properties: {country: {type: string}}
              required: [bare]
              allOf:
                - {if: {properties: {country: {const: US}}}, then: {properties: {zip: {type: string}}}}
                - {if: {properties: {plan: {const: pro}}}, then: {required: [seats]}, else: {properties: {trial: {type: boolean}}}}
    put:
      operationId: patterned
      requestBody: {content: {application/json: {schema: {properties: {a: {}}, patternProperties: {^x-: {type: integer}}, additionalProperties: false}}}}
    patch:
      operationId: optional_body
      requestBody: {required: false, content: {application/json: {schema: {required: [a], properties: {a: {type: integer}}}}}}
    delete:
      operationId: nested
      requestBody:
        content:
          application/json:
            schema:
              properties:
                level: {enum: [2], allOf: [{oneOf: [{const: 1}, {const: 2}]}]}
                tree: {then: {$ref: "#/components/schemas/Branch"}}
components:
  securitySchemes:
    key: {type: apiKey, in: query, name: api_key}
  schemas:
    Vehicle:
      required: [kind]
      properties: {kind: {type: string}}
      additionalProperties: false
      discriminator: {propertyName: kind, mapping: {bike: "#/components/schemas/Bicycle"}}
    Bicycle: {allOf: [{$ref: "#/components/schemas/Vehicle"}, {properties: {gears: {type: integer}}}]}
    Tandem: {allOf: [{$ref: "#/components/schemas/Bicycle"}, {properties: {seats: {type: integer}}}]}
    Car: {allOf: [{$ref: "#/components/schemas/Vehicle"}, {properties: {gears: {type: string}, tows: {$ref: "#/components/schemas/Vehicle"}}}]}
    Branch: {properties: {next: {then: {$ref: "#/components/schemas/Branch"}}}}
