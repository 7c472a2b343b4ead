# For --mock: a route with a schema, and an API with a document.
upstreams:
  crm: {type: http, url: "${{ env.UPSTREAM_URL }}"}
  api: {type: http, url: "${{ env.UPSTREAM_URL }}", openapi: openapi.json, expose: all}

tools:
  get_contact:
    description: Look up a contact
    params: {id: string}
    result:
      id: string
      email: {type: string, format: email}
      since: {type: string, format: date}
      status: {enum: [lead, customer]}
    http: {upstream: crm, path: "/contacts/${{ params.id }}"}
