# Uses both packs in this folder: feature flags, with each change on an audit trail.
#
#   mcpproxy list -c examples/packs/mcpproxy.yaml
#   mcpproxy call -c examples/packs/mcpproxy.yaml --scopes flags:write flags/set '{"name": "beta-search", "enabled": true}'
use:
  - ./audit.yaml
  - pack: ./feature-flags.yaml
    with:
      flags: {dark-mode: true, beta-search: false}

rules:
  - match: {read_only: false}
    after:
      - call: {flow: audit/record, params: {route: "${{ route.name }}", params: "${{ params }}"}}

tests:
  - name: a change is audited, and a read or a failure is not
    caller: {id: operator, scopes: ["flags:write", audit]}
    calls:
      - call: set_flag
        params: {name: beta-search, enabled: true}
        expect: {result: {name: beta-search, enabled: true}}
      - {call: flags/set, params: {name: no-such-flag, enabled: true}, expect: {error: {code: 404}}}
      - {call: flags/list, expect: {result: {flags: [{name: beta-search, enabled: true}, {name: dark-mode, enabled: true}]}}}
      - call: audit_trail
        expect:
          result:
            events: [{caller: operator, route: set_flag, params: '{"enabled":true,"name":"beta-search"}'}]
