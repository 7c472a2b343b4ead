package mcp

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
	"mcpproxy/upstream/mcp/transport"
	"mcpproxy/upstream/rest"
)

type era int32

const (
	eraUnknown era = iota
	eraModern
	eraLegacy
	// eraSSE is the legacy era on the old HTTP+SSE transport.
	eraSSE
)

// configuredEras has the values of the protocol setting that pin an era.
var configuredEras = map[string]era{"modern": eraModern, "legacy": eraLegacy, "sse": eraSSE}

// codeServerError is what legacy servers commonly answer to a request outside a session.
const codeServerError = -32000

// eraCache remembers which era a server speaks.
type eraCache struct {
	known  atomic.Int32
	pinned bool
	// probing lets one probe run at a time.
	probing *semaphore.Weighted
}

// pin fixes the era, unless it is eraUnknown.
func (e *eraCache) pin(to era) {
	e.set(to)
	e.pinned = to != eraUnknown
}

func (e *eraCache) set(to era) { e.known.Store(int32(to)) }

func (e *eraCache) get() era { return era(e.known.Load()) }

// forget drops an era that has come into doubt. It reports false if the era is pinned.
func (e *eraCache) forget(doubted era) bool {
	if !e.pinned {
		e.known.CompareAndSwap(int32(doubted), int32(eraUnknown))
	}
	return !e.pinned
}

// detectEra gives the server's era, and whether it was known before this call. A probe carries the headers of whoever
// needs it, since a server may answer nobody without a caller's credential; so its failure is not shared.
func (s *session) detectEra(ctx context.Context, header http.Header) (found era, cached bool, err error) {
	c := s.client
	if found = c.era.get(); found != eraUnknown {
		return found, true, nil
	}
	if err := c.era.probing.Acquire(ctx, 1); err != nil {
		return eraUnknown, false, err
	}
	defer c.era.probing.Release(1)
	if found = c.era.get(); found != eraUnknown {
		return found, false, nil
	}
	if found, err = eraOfProbe(s.discover(ctx, header)); err == nil {
		c.era.set(found)
		c.log.Debug("detected the upstream's protocol", zap.Bool("modern", found == eraModern))
	}
	return found, false, err
}

func (s *session) discover(ctx context.Context, header http.Header) (*upstream.Result, error) {
	return wait.Within(ctx, setupTimeout, s.prepare(&upstream.Call{Method: protocol.MethodDiscover, Header: header}, true).run)
}

// eraOfProbe tells the era from the outcome of server/discover.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/versioning#backward-compatibility-with-initialization-based-versions
func eraOfProbe(result *upstream.Result, err error) (era, error) {
	if err == nil {
		// Some legacy servers give an empty result for any method.
		if result.Fields.Get("supportedVersions") == nil {
			return eraLegacy, nil
		}
		return chooseEra(result.Fields.Get("supportedVersions"))
	}
	answer, answered := errors.AsType[*protocol.Error](err)
	if upstream.ChallengeIn(err) != nil {
		return eraUnknown, err
	}
	switch status := statusOf(err); {
	case answered && answer.Code == protocol.CodeUnsupportedVersion:
		data, _ := protocol.ParseObject(answer.Data)
		return chooseEra(data.Get("supported"))
	case answered && transport.ModernCode(answer.Code):
		return eraModern, nil
	case answered:
		return eraLegacy, nil
	case status == 0, status == http.StatusProxyAuthRequired, rest.TransientStatus(status):
		// These say nothing about the server's protocol.
		return eraUnknown, err
	}
	return eraLegacy, nil
}

// chooseEra gives the newest era in a server's list of revisions.
func chooseEra(supported protocol.Raw) (era, error) {
	switch names := protocol.UnquoteAll(supported); {
	case slices.Contains(names, string(protocol.Latest)):
		return eraModern, nil
	case slices.ContainsFunc(names, func(name string) bool { return protocol.Revision(name).Known() }):
		return eraLegacy, nil
	}
	return eraUnknown, errNoCommonVersion()
}

func errNoCommonVersion() *upstream.Error {
	return upstream.BadReply(0, "speaks no version of MCP that this proxy does", nil)
}
