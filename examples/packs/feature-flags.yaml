# An extension that others can install:
#
#   use:
#     - pack: ./feature-flags.yaml
#       with: {flags: {dark-mode: true, beta-search: false}}
pack:
  description: The extension com.example/feature-flags, with methods to list, get and set flags.
  params:
    flags:
      description: Each flag, and whether it starts enabled.
      type: object
      minProperties: 1
      additionalProperties: {type: boolean}
    scope: {type: string, default: "flags:write", description: The scope that a caller needs to set a flag.}

extensions:
  com.example/feature-flags: {flags: "${{ keys(with.flags) }}"}

schemas:
  Flag: {name: string, enabled: boolean}

flows:
  find:
    params: {name: string}
    steps:
      - if: params.name not in with.flags
        fail: {code: 404, message: "There is no such flag; the flags are ${{ join(keys(with.flags), ', ') }}"}
      - {state: {get: "${{ params.name }}", shared: true}, as: stored}
    respond: {name: "${{ params.name }}", enabled: "${{ stored ?? with.flags[params.name] }}"}

methods:
  flags/list:
    extension: com.example/feature-flags
    as_tool: list_flags
    description: List the feature flags
    result:
      flags: {type: array, items: {$ref: "#/schemas/Flag"}}
    steps:
      - as: flags
        each:
          in: ${{ keys(with.flags) }}
          steps:
            - call: {flow: find, params: {name: "${{ item }}"}}
    respond: {flags: "${{ flags }}"}

  flags/get:
    extension: com.example/feature-flags
    as_tool: get_flag
    description: Say whether a feature flag is enabled
    params: {name: string}
    result: {$ref: "#/schemas/Flag"}
    call: {flow: find, params: "${{ params }}"}

  flags/set:
    extension: com.example/feature-flags
    as_tool: set_flag
    description: Turn a feature flag on or off, for all callers
    allow: with.scope in caller.scopes
    params: {$ref: "#/schemas/Flag"}
    result: {$ref: "#/schemas/Flag"}
    steps:
      - call: {flow: find, params: {name: "${{ params.name }}"}}
      - state: {set: "${{ params.name }}", value: "${{ params.enabled }}", shared: true}
    respond: ${{ params }}

# These run in each config that uses the pack, so they assume nothing of its flags.
data:
  name: ${{ keys(with.flags)[0] }}
  flipped: ${{ !with.flags[data.name] }}

tests:
  - name: flags start as they were given
    call: flags/list
    expect:
      that: fromPairs(map(result.flags, [.name, .enabled])) == with.flags
  - name: a flag that is set changes for everyone
    calls:
      - call: flags/set
        caller: {id: operator, scopes: ["${{ with.scope }}"]}
        params: {name: "${{ data.name }}", enabled: "${{ data.flipped }}"}
      - call: get_flag
        params: {name: "${{ data.name }}"}
        expect: {result: {enabled: "${{ data.flipped }}"}}
  - name: setting a flag takes its scope
    call: flags/set
    params: {name: "${{ data.name }}", enabled: true}
    expect: {error: {code: 403}}
  - name: an unknown flag can be neither read nor set
    caller: {id: operator, scopes: ["${{ with.scope }}"]}
    calls:
      - {call: flags/get, params: {name: ""}, expect: {error: {code: 404}}}
      - {call: flags/set, params: {name: "", enabled: true}, expect: {error: {code: 404}}}
