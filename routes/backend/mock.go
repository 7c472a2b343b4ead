package backend

import (
	"errors"
	"net/http"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/mockapi"
)

// CallMock is CallHTTP for a mocked route: the upstream's OpenAPI document answers, and nothing is sent. Op is the
// operation that the step names, or nil. An upstream with no document gives an empty success.
func (b *Backend) CallMock(r *engine.Runner, step HTTPCall, op *config.Operation) (*engine.Reply, error) {
	if b.Decl.API == nil {
		return &engine.Reply{Status: http.StatusOK, Header: http.Header{}}, nil
	}
	service, err := b.mock()
	if err != nil {
		return nil, &engine.UpstreamError{Name: b.Name, Err: err}
	}
	req, err := step.Request(r)
	if err != nil {
		return nil, err
	}
	if err := b.beforeWrite(r, req); err != nil {
		return nil, err
	}
	env := mockapi.Env{State: r.MockState(), Caller: r.Caller.ID, Rand: r.Generator()}
	if r.Seed == nil {
		env.Now = r.Now()
	}
	resp, err := service.Do(r.Ctx, env, op, req)
	if failed, ok := errors.AsType[*mockapi.StoreError](err); ok {
		return nil, b.mockStoreFailed(r, failed.Err)
	} else if err != nil {
		return nil, &engine.UpstreamError{Name: b.Name, Err: err}
	}
	return readReply(r, step, req, resp)
}

func (b *Backend) mockStoreFailed(r *engine.Runner, err error) error {
	switch {
	case r.Ctx.Err() != nil:
		return err
	case errors.Is(err, store.ErrFull):
		return engine.Failf(protocol.CodeUnavailable, "%s, so the mock of upstream %s can remember no more; reset it", store.ExplainFull(err, "mock state", "state_bytes"), b.Name)
	case errors.Is(err, store.ErrTooMany):
		return engine.Failf(protocol.CodeUnavailable, "The mock of upstream %s can't list more than %d things; reset mock state", b.Name, store.MaxListed)
	}
	return r.StoreFailed(err)
}
