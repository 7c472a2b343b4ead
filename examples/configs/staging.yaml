# One file for production and for staging. Served as it is, it calls the notes service.
# Under --mock it keeps notes in state, and contacts nothing.
#
#   NOTES_URL=https://notes.example.com mcpproxy serve -c staging.yaml
#   mcpproxy serve -c staging.yaml --mock --seed 1
upstreams:
  notes:
    type: http
    url: ${{ env.NOTES_URL ?? "http://127.0.0.1:9000" }}

schemas:
  Note: {id: integer, text: string}

state:
  last_id: 1
  note/1: {id: 1, text: Water the plants}

flows:
  stored_note:
    steps:
      - {state: {get: "note/${{ params.id }}"}, as: note}
      - if: note == nil
        fail: {code: 404, message: "No note ${{ params.id }}"}
    respond: ${{ note }}

methods:
  notes/create:
    as_tool: create_note
    params: {text: string}
    result: {$ref: "#/schemas/Note"}
    http: {upstream: notes, path: /notes, json: "${{ params }}"}
    mock:
      steps:
        - {state: {incr: last_id}, as: id}
        - state: {set: "note/${{ id }}", value: {id: "${{ id }}", text: "${{ params.text }}"}}
          as: note
      respond: ${{ note }}

  notes/get:
    as_tool: get_note
    params: {id: integer}
    result: {$ref: "#/schemas/Note"}
    http: {upstream: notes, path: "/notes/${{ params.id }}"}
    mock:
      call: {flow: stored_note, params: "${{ params }}"}

  notes/list:
    as_tool: list_notes
    result:
      notes: {type: array, items: {$ref: "#/schemas/Note"}}
    http: {upstream: notes, path: /notes}
    mock:
      faults: {delay: 5ms..30ms}
      steps:
        - {state: {list: note/}, as: found}
      respond:
        notes: ${{ map(found, .value) }}

  notes/update:
    params: {id: integer, text: string}
    result: {$ref: "#/schemas/Note"}
    http: {upstream: notes, method: PUT, path: "/notes/${{ params.id }}", json: "${{ params }}"}
    mock:
      steps:
        - call: {flow: stored_note, params: "${{ params }}"}
        - state: {set: "note/${{ params.id }}", value: "${{ params }}"}
      respond: ${{ params }}

  notes/delete:
    params: {id: integer}
    http: {upstream: notes, method: DELETE, path: "/notes/${{ params.id }}"}
    respond: {}
    mock:
      steps:
        - state: {delete: "note/${{ params.id }}"}
      respond: {}

  # Its mock fails twice and then succeeds, to try a client's retries.
  notes/export:
    result:
      url: {type: string, format: uri}
    http: {upstream: notes, method: POST, path: /exports}
    mock:
      steps:
        - {state: {incr: exports}, as: attempt}
        - if: attempt <= 2
          fail: {code: 503, message: The exporter is busy}
      respond: ${{ example() }}

  # With no other body, this exists only under --mock.
  staging/reset:
    mock:
      steps:
        - state: {reset: true}
      respond: {}

tests:
  - name: a note is read from the service
    call: get_note
    params: {id: 7}
    upstreams:
      notes: [{json: {id: 7, text: Call back}}]
    expect:
      result: {text: Call back}
      requests: [{method: GET, path: /notes/7}]
  - name: the mock keeps notes until it is reset
    mock: true
    calls:
      - {call: notes/create, params: {text: Buy tea}, expect: {result: {id: 2}}}
      - {call: notes/update, params: {id: 2, text: Buy milk}, expect: {result: {id: 2}}}
      - {call: notes/delete, params: {id: 1}, expect: {result: {}}}
      - {call: notes/get, params: {id: 1}, expect: {error: {code: 404}}}
      - {call: notes/list, expect: {result: {notes: [{id: 2, text: Buy milk}]}}}
      - {call: staging/reset, expect: {result: {}}}
      - {call: notes/list, expect: {result: {notes: [{id: 1}]}}}
  - name: the mock's export succeeds at the third try
    mock: true
    calls:
      - {call: notes/export, expect: {error: {code: 503}}}
      - {call: notes/export, expect: {error: {code: 503}}}
      - {call: notes/export, expect: {that: result.url startsWith "http"}}
