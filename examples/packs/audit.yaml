# A pack's rules reach only its own routes, so the config that uses this one says what is audited:
#
#   use: [./audit.yaml]
#   rules:
#     - match: {read_only: false}
#       after:
#         - call: {flow: audit/record, params: {route: "${{ route.name }}", params: "${{ params }}"}}
#
# Recording is a flow, which no client can call, so no client can forge an event.
pack:
  description: An audit trail of the latest calls, with a tool to read it.
  params:
    keep: {type: integer, minimum: 2, maximum: 2000, default: 1000, description: How many events to keep.}
    scope: {type: string, default: audit, description: The scope that a caller needs to read them.}

flows:
  record:
    description: Add an event to the trail
    params:
      route: string
      params: {type: object, default: {}}
    steps:
      - {state: {incr: last_id, shared: true}, as: id}
      - state:
          set: event/${{ id % with.keep }} # a new event takes the place of the oldest
          shared: true
          value:
            id: ${{ id }}
            time: ${{ now() }}
            caller: ${{ caller.id }}
            route: ${{ params.route }}
            params: ${{ toJSON(params.params)[:1000] }} # cut, so that the whole trail can always be listed
    respond: {id: "${{ id }}"}

methods:
  audit/list:
    as_tool: audit_trail
    description: List the latest audited calls, newest first
    allow: with.scope in caller.scopes
    params:
      limit: {type: integer, minimum: 1, default: 20}
    steps:
      - {state: {list: event/, shared: true}, as: stored}
    respond:
      events: ${{ take(sortBy(map(stored, .value), .id, "desc"), params.limit) }}

tests:
  - name: all callers' events are listed, newest first
    caller: {id: auditor, scopes: ["${{ with.scope }}"]}
    calls:
      - {flow: record, caller: {id: first}, params: {route: add_note, params: {text: Tea}}}
      - {flow: record, caller: {id: second}, params: {route: clear_notes}}
      - call: audit/list
        expect:
          result:
            events:
              - {id: 2, caller: second, route: clear_notes, params: "{}"}
              - {id: 1, caller: first, route: add_note, params: '{"text":"Tea"}', time: "2030-01-01T00:00:00Z"}
      - {call: audit_trail, params: {limit: 1}, expect: {result: {events: [{id: 2}]}}}
  - name: a full trail drops its oldest event
    caller: {id: auditor, scopes: ["${{ with.scope }}"]}
    state: {last_id: "${{ with.keep }}", event/1: {id: 1, route: oldest}}
    calls:
      - {flow: record, params: {route: newest}}
      - {call: audit/list, expect: {result: {events: [{route: newest}]}}}
  - name: reading the trail takes its scope
    call: audit/list
    expect: {error: {code: 403}}
