package upstream

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
)

type era int32

const (
	eraUnknown era = iota
	eraModern
	eraLegacy
	// eraSSE is the legacy era on the old HTTP+SSE transport.
	eraSSE
)

// codeServerError is what legacy servers commonly answer to a request outside a session.
const codeServerError = -32000

// modernCode reports whether only a modern server would answer with this code.
func modernCode(code int) bool {
	return code == protocol.CodeHeaderMismatch || code == protocol.CodeMissingCapability || code == protocol.CodeUnsupportedVersion
}

// eraCache remembers which era a server speaks.
type eraCache struct {
	known  atomic.Int32
	pinned bool
	// probing is a lock that can be waited for under a context.
	probing chan struct{}
}

func (e *eraCache) init(pin string) {
	e.probing = make(chan struct{}, 1)
	switch pin {
	case "modern":
		e.known.Store(int32(eraModern))
	case "legacy":
		e.known.Store(int32(eraLegacy))
	case "sse":
		e.known.Store(int32(eraSSE))
	}
	e.pinned = e.get() != eraUnknown
}

func (e *eraCache) get() era { return era(e.known.Load()) }

// forget drops an era that has come into doubt. It reports false if the era is pinned.
func (e *eraCache) forget(doubted era) bool {
	if !e.pinned {
		e.known.CompareAndSwap(int32(doubted), int32(eraUnknown))
	}
	return !e.pinned
}

// detect gives the server's era, and whether it was known before this call. A probe carries the headers of whoever
// needs it, since a server may answer nobody without a caller's credential; so its failure is not shared.
func (c *mcpClient) detect(ctx context.Context, header http.Header) (found era, cached bool, err error) {
	if found = c.era.get(); found != eraUnknown {
		return found, true, nil
	}
	select {
	case c.era.probing <- struct{}{}:
		defer func() { <-c.era.probing }()
	case <-ctx.Done():
		return eraUnknown, false, ctx.Err()
	}
	if found = c.era.get(); found != eraUnknown {
		return found, false, nil
	}
	if found, err = judgeProbe(c.stateless.discover(ctx, header)); err == nil {
		c.era.known.Store(int32(found))
		c.log.Debug("detected the upstream's protocol", zap.Bool("modern", found == eraModern))
	}
	return found, false, err
}

func (s *session) discover(ctx context.Context, header http.Header) (*Result, error) {
	return within(ctx, setupTimeout, s.prepare(&Call{Method: protocol.MethodDiscover, Header: header}, true).run)
}

// judgeProbe tells the era from the outcome of server/discover.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/versioning#backward-compatibility-with-initialization-based-versions
func judgeProbe(result *Result, err error) (era, error) {
	if err == nil {
		// Some legacy servers give an empty result for any method.
		if result.Fields.Get("supportedVersions") == nil {
			return eraLegacy, nil
		}
		return chooseEra(result.Fields.List("supportedVersions"))
	}
	if answer, ok := errors.AsType[*protocol.Error](err); ok {
		switch {
		case answer.Code == protocol.CodeUnsupportedVersion:
			data, _ := protocol.ParseObject(answer.Data)
			return chooseEra(data.List("supported"))
		case modernCode(answer.Code):
			return eraModern, nil
		}
		return eraLegacy, nil
	}
	switch statusOf(err) {
	case 0, http.StatusUnauthorized, http.StatusProxyAuthRequired, http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		// These say nothing about the server's protocol.
		return eraUnknown, err
	}
	return eraLegacy, nil
}

func chooseEra(supported []protocol.Raw) (era, error) {
	found := eraUnknown
	for _, raw := range supported {
		text, _ := protocol.Unquote(raw)
		switch revision := protocol.Revision(text); {
		case revision == protocol.Latest:
			return eraModern, nil
		case revision.Known():
			found = eraLegacy
		}
	}
	if found == eraUnknown {
		return found, errNoCommonVersion()
	}
	return found, nil
}

func errNoCommonVersion() *Error {
	return BadReply(0, "speaks no version of MCP that this proxy does", nil)
}
