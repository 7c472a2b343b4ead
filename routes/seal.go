package routes

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/upstream"
)

const maxSealedBytes = 64 << 10

// The store has one of these marks for each seal that a client holds. A seal is good only while it is marked open, so
// a store that loses its data can't bring a used one back.
const sealOpen, sealUsed = "open", "used"

// checkpoint is where a route stopped to ask. The client carries it, sealed, until it answers.
type checkpoint struct {
	// ID makes it good for one use.
	ID      string `json:"id"`
	Expires int64  `json:"expires"`
	// Step is the index of the step that asked.
	Step int `json:"step"`
	// Names has the names that later steps read, and Answers those that have already come.
	Names   protocol.Raw `json:"names,omitzero"`
	Answers protocol.Raw `json:"answers,omitzero"`
	// Reply is the latest upstream reply, if the route may answer with it.
	Reply *sealedReply `json:"reply,omitzero"`
	// Pages has where each HTTP upstream's latest reply came from.
	Pages map[string]sealedPage `json:"pages,omitzero"`
	// Tokens are those obtained for the call so far, which the names and the reply may hold.
	Tokens []string `json:"tokens,omitzero"`
	// Collected is the size of what loops have kept, and Progress the latest value reported, if any was.
	Collected int64    `json:"collected,omitzero"`
	Progress  *float64 `json:"progress,omitzero"`
	// Upstream is the state of an upstream that asked.
	Upstream string `json:"upstream,omitzero"`
	// Owner is the replica on which that call is parked, if it is.
	Owner string `json:"owner,omitzero"`
	// Sent has the params that went to it, where they are not simply the route's own.
	Sent protocol.Raw `json:"sent,omitzero"`
}

// sealedReply is as much of a reply as an answer is made from. An MCP reply has Result, and an HTTP reply has Body.
type sealedReply struct {
	Body   upstream.Body `json:"body,omitzero"`
	Kind   protocol.Kind `json:"kind,omitzero"`
	Result protocol.Raw  `json:"result,omitzero"`
	Meta   protocol.Raw  `json:"meta,omitzero"`
}

// sealedPage is a page with its addresses as text, which is empty for none.
type sealedPage struct{ URL, Base, Link string }

func sealPage(p page) sealedPage {
	text := func(address *url.URL) string { return cmp.Or(address, &url.URL{}).String() }
	return sealedPage{text(p.url), text(p.base), p.link}
}

func (s sealedPage) open() page {
	parse := func(text string) (address *url.URL) {
		if text != "" {
			address, _ = url.Parse(text) // it was sealed as written
		}
		return address
	}
	return page{url: parse(s.URL), base: parse(s.Base), link: s.Link}
}

func sealReply(p *reply) *sealedReply {
	if p.result == nil {
		return &sealedReply{Body: p.body}
	}
	return &sealedReply{Kind: p.kind, Result: p.result.Fields.Raw(), Meta: p.result.Meta.Raw()}
}

func (s *sealedReply) open() *reply {
	if s.Result == nil {
		return &reply{body: s.Body}
	}
	// Both were sealed as objects.
	fields, _ := protocol.ParseObject(s.Result)
	meta, _ := protocol.ParseObject(s.Meta)
	return &reply{kind: s.Kind, result: &upstream.Result{Fields: fields, Meta: meta}}
}

func badState(problem string) *failure {
	return &failure{public: protocol.Errorf(protocol.CodeInvalidParams, "Invalid params: requestState: %s; make the call again without it", problem)}
}

// Sealer gives the cipher for server.secret_key, or else for a random key that replicas share through the store.
func (t *Table) Sealer(ctx context.Context) (cipher.AEAD, error) {
	secret := []byte(t.Config.Server.SecretKey)
	for name := (store.Key{Name: "seal"}); len(secret) == 0; {
		var err error
		if secret, err = t.keys.Get(ctx, name); err == nil && secret == nil {
			_, err = t.keys.Swap(ctx, name, nil, []byte(rand.Text()+rand.Text()), 0)
		}
		if err != nil {
			return nil, err
		}
	}
	key := sha256.Sum256(secret)
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// identity is equal for two calls exactly when they are one caller's, to one version of a route, with equal params.
func (c *call) identity() ([]byte, error) {
	if err := c.params.decode(); err != nil {
		return nil, err
	}
	return protocol.Marshal([]any{c.req.Caller.ID, string(c.route.Kind), c.params.name, c.route.hash, c.params.value})
}

func (c *call) seal(ctx context.Context, point checkpoint) (string, error) {
	point.Expires = c.table.deps.Clock.Now().Add(c.table.Config.Server.Limits.AskWait).UnixMilli()
	plain, err := json.Marshal(point)
	if err != nil {
		return "", err
	}
	size := len(point.Names) + len(point.Answers) + len(point.Sent)
	if point.Reply != nil {
		size += len(point.Reply.Body.Data) + len(point.Reply.Result) + len(point.Reply.Meta)
	}
	if size > maxSealedBytes {
		return "", fmt.Errorf("the values that are needed after an ask take %d bytes, and may take %d; keep only the parts that matter with let", size, maxSealedBytes)
	}
	aead, err := c.table.Sealer(ctx)
	if err == nil && !c.req.conversing {
		err = c.table.seals.Set(ctx, store.Key{Name: point.ID}, []byte(sealOpen), c.sealLifetime(&point))
	}
	if errors.Is(err, store.ErrFull) {
		return "", &failure{public: protocol.Errorf(protocol.CodeUnavailable, "The server has too many questions to remember; try again shortly")}
	} else if err != nil {
		return "", c.storeFailed(err)
	}
	identity, err := c.identity()
	return base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, plain, identity)), err
}

func (c *call) resuming() bool {
	raw := c.req.Params.Get(protocol.ParamState)
	return raw != nil && raw.Kind() != 'n' && c.route.Kind.CanAsk()
}

// unseal gives the checkpoint that a request carries, or nil if it has none.
func (c *call) unseal(ctx context.Context) (*checkpoint, error) {
	if !c.resuming() {
		return nil, nil
	}
	aead, err := c.table.Sealer(ctx)
	if err != nil {
		return nil, c.storeFailed(err)
	}
	identity, err := c.identity()
	if err != nil {
		return nil, err
	}
	var point checkpoint
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(c.req.Params.Text(protocol.ParamState))
	if err == nil {
		sealed, err = aead.Open(nil, nil, sealed, identity)
	}
	switch {
	case err != nil || json.Unmarshal(sealed, &point) != nil || point.Step >= len(c.route.body.steps) || c.route.body.steps[point.Step].resume == nil:
		return nil, badState("it was altered, or belongs to another caller, other arguments or an earlier version of this route")
	case c.table.deps.Clock.Now().UnixMilli() >= point.Expires && !c.req.conversing:
		return nil, badState("it has expired")
	}
	return &point, nil
}

// sealLifetime is how long the store keeps a seal's mark, with a margin for replicas whose clocks differ.
func (c *call) sealLifetime(point *checkpoint) time.Duration {
	return time.UnixMilli(point.Expires).Sub(c.table.deps.Clock.Now()) + time.Minute
}

// spend uses a checkpoint up.
func (r *run) spend(point *checkpoint) error {
	if point.ID == "" || r.req.conversing {
		return nil
	}
	key := store.Key{Name: point.ID}
	first, err := r.table.seals.Swap(r.ctx, key, []byte(sealOpen), []byte(sealUsed), r.sealLifetime(point))
	if err != nil {
		return r.storeFailed(err)
	}
	if first {
		return nil
	}
	if mark, _ := r.table.seals.Get(r.ctx, key); mark != nil { // either way it is refused
		return badState("it has been used already")
	}
	return badState("the server's store has no record of it, as after a restart, or among replicas with no shared store")
}
