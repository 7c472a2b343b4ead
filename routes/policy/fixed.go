package policy

import (
	"context"
	"maps"

	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/routes/uri"
)

// Pins are the params that a caller can't choose.
type Pins struct {
	// Values is a map, and Reads what its expressions read.
	Values *template.Template
	Reads  template.Reads
	// IfSent names those that the route does not list, and that are only kept from the caller.
	IfSent []string
	// URI is set for a resource, whose params are in its URI and so can't be replaced.
	URI *uri.Template
}

// Fixed puts pinned values in place of the caller's. Pins may be nil.
func Fixed(pins *Pins) Middleware {
	if pins == nil {
		return nil
	}
	return func(next Handler) Handler {
		return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
			if err := pins.apply(ctx, inv); err != nil {
				return engine.Result{}, err
			}
			return next(ctx, inv)
		}
	}
}

func (p *Pins) apply(ctx context.Context, inv *engine.Invocation) error {
	v, err := inv.Evaluate(ctx, p.Values, &p.Reads)
	if err != nil {
		return err
	}
	pinned := protocol.Clone(v).(map[string]any) // defaults are filled in place
	if p.URI != nil {
		return p.checkURI(inv, pinned)
	}
	in := &inv.Input
	if err := in.Decode(ctx); err != nil {
		return err
	}
	for _, name := range p.IfSent {
		if _, sent := in.Value[name]; !sent {
			delete(pinned, name)
		}
	}
	maps.DeleteFunc(in.Value, func(name string, _ any) bool { return !p.Values.Lacks(name) })
	maps.Copy(in.Value, pinned)
	in.Changed, in.Pinned = true, p.Values.Keys()
	return nil
}

// Check gives the error that reading a URI would get from a resource template's pins, or nil. Pins may be nil.
func (p *Pins) Check(ctx context.Context, env *engine.Env, req *engine.Request, address string) *protocol.Error {
	if p == nil {
		return nil
	}
	inv := engine.NewInvocation(env, req, &engine.Callee{Kind: protocol.Resource}, address)
	if err := p.apply(ctx, inv); err != nil {
		return inv.Explain(ctx, err).Public
	}
	return nil
}

func (p *Pins) checkURI(inv *engine.Invocation, pinned map[string]any) error {
	if uri.Climbs(inv.Name) {
		return &engine.Failure{Public: protocol.Errorf(protocol.CodeForbidden, `%.200s can't be read: ".." could lead out of its fixed part`, inv.Name)}
	}
	variables, _ := p.URI.Match(inv.Name)
	for _, name := range p.Values.Keys() {
		if want, err := expr.Text(pinned[name]); err != nil || variables[name] != want {
			return &engine.Failure{Public: protocol.Errorf(protocol.CodeForbidden, "%.200s can't be read: its %s is fixed to another value", inv.Name, name)}
		}
	}
	return nil
}
