// Package routes compiles a config into an immutable Table, and runs its routes.
//
// Compile checks a config and gives a Plan, which needs nothing outside the files. Plan.Bind joins it to upstreams,
// a store and a clock, so that serving, tests and mocks differ only in what they hand in.
//
// A feature's file has both its halves: methods of compiler, block and names run at load, and methods of Table,
// call and run serve a request. To follow a call, read serve.go, call.go, body.go and dress.go in that order.
//
//	at load           compile, compile_route, block, schemas, template, names, hash
//	the table         route, table, current, list, publish, change, follow
//	a call            request, serve, observe, call, allow, ratelimit, params, cache, body, clock, chance
//	its outcome       dress, content, failure
//	steps             step_*
//	calling out       service, headers, forward_headers, reply
//	  over HTTP       httpbody, form, multipart, operation
//	  over MCP        mcpcall
//	  credentials     credentials, grant, login, private
//	asking a client   question, suspend, seal, converse
//	resources         resource, templateindex, uripattern, urispelling, complete
//	exposing          expose*, bypass
//	mocks, replays    mock*, sample, replay*
//	other packages    contract (describe, diff), inspect and watch (admin), local (call), trial (tests)
package routes
