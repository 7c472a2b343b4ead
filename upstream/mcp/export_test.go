package mcp

import (
	"context"
	"net/http"
	"reflect"
	"time"

	"mcpproxy/upstream"
	"mcpproxy/upstream/mcp/transport"
)

// Most tests get their clients from package pool, which imports this one. So they are external, and see these.

type Era = era

const (
	EraModern, EraLegacy = eraModern, eraLegacy
	ProbeTimeout         = probeTimeout
)

var (
	CatalogClient = catalogClient
	CodeOf        = codeOf
)

func (c *Client) Era() Era               { return c.era.get() }
func (c *Client) Timeout() time.Duration { return c.timeout() }
func (c *Client) Queues() int {
	return reflect.ValueOf(&c.scheduler).Elem().FieldByName("queues").Len()
}
func (c *Client) SetSessionLimit(n int)          { c.sessions.limit = n }
func (c *Client) SetSessionIdle(d time.Duration) { c.sessions.idle = d }

func (c *Client) HasSession(owner upstream.Owner, capabilities string) bool {
	c.sessions.mu.Lock()
	defer c.sessions.mu.Unlock()
	return c.sessions.byKey[transport.SessionKey{Owner: owner, Capabilities: capabilities}] != nil
}

// SessionHeader gives the headers that a call's session sends with its own requests.
func (c *Client) SessionHeader(ctx context.Context, call *upstream.Call) http.Header {
	s, _ := c.connector.acquire(ctx, call)
	defer s.release()
	return s.ownHeader()
}
