# A write that the user must confirm. The same route serves clients of both eras. To be asked at the terminal:
#
#   mcpproxy call -c examples/configs/confirm.yaml delete_note '{"id": "groceries"}'
server:
  name: notes

state:
  note/groceries: Oats, lemons and tea
  note/ideas: A kite that folds flat

tools:
  list_notes:
    description: List the notes
    annotations: {readOnlyHint: true}
    steps:
      - {state: {list: note/}, as: notes}
    respond:
      ids: ${{ map(notes, trimPrefix(.key, "note/")) }}

  delete_note:
    description: Delete a note, once the user agrees
    annotations: {destructiveHint: true}
    params: {id: string}
    steps:
      - {state: {get: "note/${{ params.id }}"}, as: note}
      - if: note == nil
        fail: {code: 404, message: "There is no note called ${{ params.id }}"}
      # The form has no fields, so to accept it is to agree. Declining or cancelling ends the route here.
      - ask:
          confirm:
            method: elicitation/create
            params:
              message: Delete "${{ note }}"?
              requestedSchema: {type: object, properties: {}}
      - state: {delete: "note/${{ params.id }}"}
    respond: Deleted "${{ note }}".

tests:
  - name: a note is deleted once the user agrees
    calls:
      - call: delete_note
        params: {id: ideas}
        answers: {confirm: {action: accept, content: {}}}
        expect: {result: Deleted "A kite that folds flat".}
      - {call: list_notes, expect: {result: {ids: [groceries]}}}
  - name: a note stays if the user declines
    calls:
      - {call: delete_note, params: {id: ideas}, answers: {confirm: {action: decline}}, expect: {error: {}}}
      - {call: list_notes, expect: {result: {ids: [groceries, ideas]}}}
  - name: nobody is asked about a note that does not exist
    call: delete_note
    params: {id: diary}
    expect: {error: {code: 404}}
