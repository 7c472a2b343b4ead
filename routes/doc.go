// Package routes compiles a config into an immutable Table, and serves requests from it.
//
// Compile checks a config and gives a Plan, which needs nothing outside the files. Plan.Bind joins it to upstreams,
// a store and a clock, so that serving, tests and mocks differ only in what they hand in. A table's routes come from
// three sources: the config's own, OpenAPI documents and the catalogues of MCP upstreams.
package routes
