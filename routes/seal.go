package routes

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/upstream"
)

const maxSealedBytes = 64 << 10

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
	Kind   Kind          `json:"kind,omitzero"`
	Result protocol.Raw  `json:"result,omitzero"`
	Meta   protocol.Raw  `json:"meta,omitzero"`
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
	if err != nil {
		return "", c.storeFailed(err)
	}
	identity, err := c.identity()
	return base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, plain, identity)), err
}

func (c *call) resuming() bool {
	raw := c.req.Params.Get(protocol.ParamState)
	return raw != nil && raw.Kind() != 'n' && c.route.Kind.asks()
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

// spend uses a checkpoint up.
func (r *run) spend(point *checkpoint) error {
	if point.ID == "" || r.req.conversing {
		return nil
	}
	// The mark outlives the seal by a margin for replicas whose clocks differ.
	left := time.UnixMilli(point.Expires).Sub(r.table.deps.Clock.Now()) + time.Minute
	first, err := r.table.spent.Swap(r.ctx, store.Key{Name: point.ID}, nil, []byte("1"), left)
	switch {
	case errors.Is(err, store.ErrFull):
		return &failure{public: protocol.Errorf(protocol.CodeUnavailable, "The server has too many answered questions to remember; try again shortly")}
	case err != nil:
		return r.storeFailed(err)
	case !first:
		return badState("it has been used already")
	}
	return nil
}
