version: "2"

run:
  tests: true

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nolintlint, revive]
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
    # Imports run one way, as docs/architecture.md shows. A name that ends in $ is one package, without those inside it.
    depguard:
      rules:
        ground:
          files: ["**/internal/protocol/**", "**/internal/schema/**", "**/internal/store/**", "**/internal/mask/**", "**/internal/flight/**", "**/internal/budget/**", "**/internal/search/**", "!$test"]
          list-mode: lax
          deny: [{pkg: mcpproxy/}]
          allow: [mcpproxy/internal/protocol, mcpproxy/internal/schema, mcpproxy/internal/store, mcpproxy/internal/budget, mcpproxy/internal/mask, mcpproxy/internal/flight]
        config-and-expr:
          files: ["**/config/**", "**/expr/**", "**/internal/auth/**", "!$test"]
          list-mode: lax
          deny: [{pkg: mcpproxy/}]
          allow: [mcpproxy/config, mcpproxy/internal/protocol, mcpproxy/internal/schema, mcpproxy/internal/budget, mcpproxy/internal/mask]
        upstream:
          files: ["**/upstream/**", "!$test"]
          list-mode: lax
          deny: [{pkg: mcpproxy/}]
          allow: [mcpproxy/upstream, mcpproxy/config, mcpproxy/internal/store, mcpproxy/internal/protocol, mcpproxy/internal/schema, mcpproxy/internal/budget, mcpproxy/internal/mask, mcpproxy/internal/flight]
        upstream-contracts:
          files: ["**/upstream/*.go", "!$test"]
          deny: [{pkg: mcpproxy/upstream/}]
        upstream-leaves:
          files: ["**/upstream/rest/**", "**/upstream/process/**", "**/upstream/credentials/**", "**/upstream/signin/**", "!$test"]
          deny: [{pkg: mcpproxy/upstream/mcp}, {pkg: mcpproxy/upstream/pool}]
        upstream-transport:
          files: ["**/upstream/mcp/transport/**", "!$test"]
          deny: [{pkg: mcpproxy/upstream/mcp$}]
        upstream-mcp:
          files: ["**/upstream/mcp/**", "!$test"]
          deny: [{pkg: mcpproxy/upstream/pool}]
        routes:
          files: ["**/routes/**", "!$test"]
          list-mode: lax
          deny: [{pkg: mcpproxy/}]
          allow: [mcpproxy/routes, mcpproxy/upstream$, mcpproxy/upstream/credentials, mcpproxy/upstream/signin, mcpproxy/upstream/rest, mcpproxy/expr, mcpproxy/config, mcpproxy/internal/auth, mcpproxy/internal/search, mcpproxy/internal/protocol, mcpproxy/internal/schema, mcpproxy/internal/store, mcpproxy/internal/budget, mcpproxy/internal/mask, mcpproxy/internal/flight]
        routes-engine:
          files: ["**/routes/engine/**", "**/routes/template/**", "**/routes/uri/**", "**/routes/result/**", "**/routes/faults/**", "**/routes/tasks/**", "**/routes/parts/**", "**/routes/toolsearch/**", "!$test"]
          deny: [{pkg: mcpproxy/routes$}, {pkg: mcpproxy/routes/policy}, {pkg: mcpproxy/routes/steps}, {pkg: mcpproxy/routes/compile}, {pkg: mcpproxy/routes/backend}]
        routes-backend:
          files: ["**/routes/backend/**", "!$test"]
          deny: [{pkg: mcpproxy/routes$}, {pkg: mcpproxy/routes/policy}, {pkg: mcpproxy/routes/steps}, {pkg: mcpproxy/routes/compile}]
        routes-compile:
          files: ["**/routes/compile/**", "**/routes/policy/**", "!$test"]
          deny: [{pkg: mcpproxy/routes$}, {pkg: mcpproxy/routes/steps}]
        routes-steps:
          files: ["**/routes/steps/**", "!$test"]
          deny: [{pkg: mcpproxy/routes$}, {pkg: mcpproxy/routes/policy}, {pkg: mcpproxy/routes/rules}]
        routes-rules:
          files: ["**/routes/rules/**", "!$test"]
          deny: [{pkg: mcpproxy/routes$}, {pkg: mcpproxy/routes/steps}]
        server:
          files: ["**/internal/server/**", "!$test"]
          deny: [{pkg: mcpproxy/internal/app}, {pkg: mcpproxy/internal/admin}, {pkg: mcpproxy/internal/telemetry}, {pkg: mcpproxy/internal/configtest}, {pkg: mcpproxy/internal/contract}, {pkg: mcpproxy/internal/record}, {pkg: mcpproxy/internal/importers}]
        below-app:
          files: ["**/internal/**", "!**/internal/app/**", "!$test"]
          deny: [{pkg: mcpproxy/internal/app}]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
