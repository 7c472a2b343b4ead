package backend

import (
	"errors"
	"maps"
	"net/http"
	"slices"

	"mcpproxy/config/node"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// compilePerCaller compiles bearer in its form {per_caller: MAP}, and gives the tokens that are known at load.
func (b *Backend) compilePerCaller(n *template.Names, bearer *node.Node) (secrets []string) {
	const hint = `write per_caller: {CALLER_ID: "${{ secrets.NAME }}"}`
	tokens := bearer.Get("per_caller")
	if tokens == nil || len(bearer.Fields) > 1 {
		n.Hint(bearer.Pos, "bearer must be a token, or have only the key per_caller", hint)
		return nil
	}
	b.authorization = &authorization{secret: n.Compile(tokens), perCaller: true}
	b.Reads.Note([]string{"caller", "id"})
	v, constant := b.authorization.secret.Constant()
	byCaller, isMap := v.(map[string]any)
	if constant && !isMap {
		n.Hint(tokens.Pos, "per_caller must be a map from each caller's id to its token", hint)
	}
	for _, id := range slices.Sorted(maps.Keys(byCaller)) {
		more, err := b.authorization.set(http.Header{}, nil, byCaller[id])
		n.Check(tokens.Locate([]string{id}, true), err)
		secrets = append(secrets, more...)
	}
	return secrets
}

// callerToken gives the caller's token in the value of per_caller, and refuses a caller who has none.
func (a *authorization) callerToken(r *engine.Runner, upstream string, tokens any) (any, error) {
	byCaller, isMap := tokens.(map[string]any)
	if !isMap {
		return nil, a.secret.At(errors.New("per_caller must give a map from each caller's id to its token"))
	}
	id := r.Caller.Name()
	if token := byCaller[id]; token != nil && token != "" {
		return token, nil
	}
	return nil, engine.Failf(http.StatusForbidden, "Caller %.100q has no token for upstream %s; its operator can add one to auth.bearer.per_caller", id, upstream)
}
