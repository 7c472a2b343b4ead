openapi: 3.0.3
info: {title: Library, version: "1"}
servers: [{url: "https://library.example.com/v1"}]
paths:
  /shelves:
    get:
      operationId: listShelves
      parameters:
        - {name: page, in: query, schema: {type: integer}}
        - {name: per_page, in: query, schema: {type: integer, default: 2}}
      responses:
        "200":
          description: A page
          headers:
            Link: {schema: {type: string}}
            X-Total-Count: {schema: {type: integer}}
            X-Rate-Limit: {schema: {type: integer, minimum: 10, maximum: 10}}
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Shelf"}}}}
    post:
      operationId: addShelf
      requestBody: {content: {application/json: {schema: {type: object, required: [name], properties: {name: {type: string}}}}}}
      responses:
        "201":
          description: Made
          headers: {Location: {schema: {type: string}}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Shelf"}}}
        "422": {$ref: "#/components/responses/Problem"}
  /shelves/{shelf}:
    parameters: [{name: shelf, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getShelf
      responses: {"200": {$ref: "#/components/responses/Shelf"}, "404": {$ref: "#/components/responses/Problem"}}
    patch:
      operationId: editShelf
      requestBody: {content: {application/json: {schema: {type: object, properties: {name: {type: string}}}}}}
      responses: {"200": {$ref: "#/components/responses/Shelf"}}
    delete: {operationId: deleteShelf, responses: {"204": {description: Gone}}}
  /shelves/{shelf}/books:
    parameters: [{name: shelf, in: path, required: true, schema: {type: string}}]
    get:
      operationId: listBooks
      parameters:
        - {name: limit, in: query, schema: {type: integer}}
        - {name: cursor, in: query, schema: {type: string}}
        - {name: genre, in: query, schema: {type: string}}
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [data, has_more, next_cursor]
                properties:
                  data: {type: array, items: {$ref: "#/components/schemas/Book"}}
                  has_more: {type: boolean}
                  next_cursor: {type: string, nullable: true}
    post:
      operationId: addBook
      requestBody: {$ref: "#/components/requestBodies/Book"}
      responses: {"201": {$ref: "#/components/responses/Book"}}
  /books:
    get:
      operationId: listAllBooks
      parameters:
        - {name: limit, in: query, schema: {type: integer}}
        - {name: offset, in: query, schema: {type: integer}}
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Book"}}
                  meta: {type: object, properties: {total: {type: integer}}}
  /shelves/{shelf}/books/{bookId}:
    parameters:
      - {name: shelf, in: path, required: true, schema: {type: string}}
      - {name: bookId, in: path, required: true, schema: {type: integer}}
    get: {operationId: getBook, responses: {"200": {$ref: "#/components/responses/Book"}}}
    patch:
      operationId: editBook
      requestBody: {$ref: "#/components/requestBodies/Book"}
      responses: {"200": {$ref: "#/components/responses/Book"}}
    delete: {operationId: deleteBook, responses: {"204": {description: Gone}}}
  /genres:
    get:
      operationId: listGenres
      parameters: [{name: page, in: query, schema: {type: integer}}]
      responses:
        "200":
          description: A page
          content: {application/json: {schema: {type: array, minItems: 0, items: {type: object, properties: {name: {type: string}}}}}}
  /genres/search:
    post:
      operationId: searchGenres
      requestBody: {content: {application/json: {schema: {type: object, properties: {start_cursor: {type: string}, page_size: {type: integer}}}}}}
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                properties: {results: {type: array, items: {type: object}}, has_more: {type: boolean}, next_cursor: {type: string, nullable: true}}
              example: {results: [{name: poems}, {name: plays}], has_more: true, next_cursor: more}
  /clubs:
    get:
      operationId: listClubs
      parameters: [{name: member, in: query, schema: {type: string}}, {name: q, in: query, schema: {type: string}}]
      responses: {"200": {description: All, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Club"}}}}}}
    post: {operationId: addClub, requestBody: {$ref: "#/components/requestBodies/Club"}, responses: {"201": {$ref: "#/components/responses/Club"}}}
  /clubs/{club_slug}:
    parameters: &club [{name: club_slug, in: path, required: true, schema: {type: string}}]
    get: {operationId: getClub, responses: {"200": {$ref: "#/components/responses/Club"}}}
    patch: {operationId: editClub, requestBody: {$ref: "#/components/requestBodies/Club"}, responses: {"200": {$ref: "#/components/responses/Club"}}}
  /clubs/{club_slug}/members:
    parameters: *club
    post:
      operationId: addMembers
      requestBody: {content: {application/json: {schema: {type: object, properties: {members: {type: array, items: {type: string}}}}}}}
      responses: {"201": {$ref: "#/components/responses/Club"}}
  /clubs/{club_slug}/remind:
    parameters: *club
    post: {operationId: remindClub, responses: {"200": {$ref: "#/components/responses/Club"}}}
components:
  requestBodies:
    Club:
      content:
        application/json:
          schema: {type: object, properties: {name: {type: string}, clubs: {type: array, items: {type: integer}}}}
    Book:
      content:
        application/json:
          schema: {type: object, properties: {title: {type: string}, genre: {type: string}, pages: {}}}
  responses:
    Club: {description: A club, content: {application/json: {schema: {$ref: "#/components/schemas/Club"}}}}
    Shelf: {description: A shelf, content: {application/json: {schema: {$ref: "#/components/schemas/Shelf"}}}}
    Book: {description: A book, content: {application/json: {schema: {$ref: "#/components/schemas/Book"}}}}
    Problem:
      description: A problem
      content:
        application/json:
          schema: {type: object, required: [status, detail], properties: {status: {type: integer}, detail: {type: string}}}
  schemas:
    Club:
      type: object
      properties:
        id: {type: integer}
        name: {type: string}
        slug: {type: string}
        closing_reason: {type: string, nullable: true, enum: [merged, idle]}
        members: {type: array, items: {type: object, properties: {login: {type: string}}}}
        clubs: {type: array, items: {type: object, properties: {id: {type: integer}}}}
    Shelf:
      type: object
      required: [id, name]
      additionalProperties: false
      properties: {id: {type: integer}, name: {type: string}, room: {type: string}}
    Book:
      type: object
      required: [id, title, pages]
      additionalProperties: false
      properties:
        id: {type: integer}
        shelf_id: {type: integer}
        title: {type: string}
        genre: {type: string}
        pages: {type: integer, minimum: 1}
        cover: {type: string, enum: [hard, soft, none], default: soft}
        lent: {type: boolean}
        lent_at: {type: string, format: date-time}
        created_at: {type: string, format: date-time}
