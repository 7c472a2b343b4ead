package parts

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
)

// ReadTool is the usual name of the tool that gives the next part.
const ReadTool = "read_more"

// MetaKey is where a part's _meta has what its note says, for programs.
const MetaKey = "mcpproxy/part"

// lifetime is how long the parts of a result are kept.
const lifetime = 15 * time.Minute

// heldPart is a part that waits in the store, under its cursor and in the group of its caller.
type heldPart struct {
	part
	Tool string
	// Number counts from 1, and Next is the cursor of the part after it, or "".
	Number, Total int
	Next          string `json:",omitzero"`
}

// Limit gives a tool's result as it is if that takes at most limit bytes, and otherwise its first part. Its secrets must
// have been masked, since a cut could hide one from the masker.
func Limit(ctx context.Context, env *engine.Env, req *engine.Request, tool string, limit int, got engine.Result) engine.Result {
	if limit == 0 || got.Fields.Size()+got.Meta.Size() <= limit-reserve/4 || got.IsTask || got.Pending != nil {
		return got
	}
	others := got.Fields.Without("content", "structuredContent")
	// Fields such as _meta can't be cut, and a model does not read them, so they never take all the room.
	parts, media, err := cut(got, limit-reserve-min(others.Size()+got.Meta.Size(), limit/4))
	if err != nil {
		failed := result.OfError(protocol.Errorf(protocol.CodeInternal, "%s was carried out, but its result is over max_result and can't be cut: %v", tool, err), false)
		failed.Invocation = got.Invocation
		return failed
	}
	got.Memo, got.PassedBody, got.TTL = nil, nil, 0
	if len(parts) <= 1 { // its size was that of its images, or of white space
		if media == nil {
			got.Fields = append(parts[0].fields(), others...)
		}
		return got
	}
	first := heldPart{part: parts[0], Tool: tool, Number: 1, Total: len(parts)}
	if first.Next, err = keep(ctx, env.Spaces, req.Caller, tool, parts); err != nil {
		env.Logger.Warn("the rest of a large result could not be kept", zap.String("route", tool), zap.Error(err))
	}
	shown := first.result(env, media...)
	got.Fields, got.Meta = slices.Concat(shown.Fields, others), slices.Concat(got.Meta.Without(MetaKey), shown.Meta)
	got.Value, got.HasValue = nil, false
	return got
}

// ChargeCut charges for the copies that Limit makes of a result: its parts, and those again as they are stored.
func ChargeCut(ctx context.Context, limit int, got engine.Result) error {
	if size := got.Fields.Size(); size > limit {
		return budget.Charge(ctx, 2*size)
	}
	return nil
}

func groupOf(caller engine.Caller) string { return "caller:" + caller.ID }

// keep stores all parts but the first, and gives the cursor of the second. If the caller's share is too full for them,
// they take the place of its older ones, most of which are never asked for.
func keep(ctx context.Context, spaces engine.Spaces, caller engine.Caller, tool string, parts []part) (cursor string, err error) {
	id, group, size := rand.Text(), groupOf(caller), 0
	var entries []store.Entry
	for n := len(parts); n > 1; n-- {
		data, err := json.Marshal(heldPart{parts[n-1], tool, n, len(parts), cursor})
		if err != nil {
			return "", err
		}
		cursor = id + "-" + strconv.Itoa(n)
		entries, size = append(entries, store.Entry{Name: cursor, Value: data}), size+len(group)+len(cursor)+len(data)
	}
	if int64(size) > spaces.CallerPartBytes {
		return "", fmt.Errorf("its parts take %d bytes, and one caller's may take %d, a quarter of server.limits.part_bytes", size, spaces.CallerPartBytes)
	}
	if err = setAll(ctx, spaces.Parts, caller, entries); errors.Is(err, store.ErrFull) {
		if err = spaces.Parts.Clear(ctx, group); err == nil {
			err = setAll(ctx, spaces.Parts, caller, entries)
		}
	}
	if err != nil {
		return "", err // what did fit expires, or makes way for the caller's next result
	}
	return cursor, nil
}

func setAll(ctx context.Context, space store.Space, caller engine.Caller, entries []store.Entry) error {
	for _, e := range entries {
		if err := space.Set(ctx, store.Key{Group: groupOf(caller), Name: e.Name, Owner: caller.ID}, e.Value, lifetime); err != nil {
			return err
		}
	}
	return nil
}

// result gives the part, with its note last.
func (p heldPart) result(env *engine.Env, media ...protocol.Raw) engine.Result {
	note := p.note(p.Number, p.Total)
	switch {
	case p.Next != "":
		note += fmt.Sprintf(` For the next part, call %s with {"cursor":%q}.`, env.Routes.HelperName(ReadTool), p.Next)
	case p.Number < p.Total:
		note += " The other parts could not be kept, so ask for less at a time."
	}
	about := protocol.Object{{Name: "number", Value: protocol.Int(p.Number)}, {Name: "total", Value: protocol.Int(p.Total)}}.WithText("cursor", p.Next)
	if p.Number > 1 {
		about = about.With("continues", protocol.Quote(p.Continues))
	}
	return engine.Result{Fields: p.fields(append(media, result.TextBlock(note))...), Meta: protocol.Object{{Name: MetaKey, Value: about.Raw()}}}
}

// Read is the body of read_more. A cursor is good once, for its own caller, while the tool still allows that caller.
func Read(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
	cursor, _ := inv.Input.Value["cursor"].(string)
	key := store.Key{Group: groupOf(inv.Caller), Name: cursor}
	data, err := engine.ReadStored(ctx, inv.Spaces.Parts, key)
	if err != nil {
		return engine.Result{}, inv.StoreFailed(err)
	}
	var held heldPart
	var tool *engine.Endpoint
	if json.Unmarshal(data, &held) == nil {
		tool = inv.Routes.Find(protocol.Tool, held.Tool)
	}
	if tool == nil {
		return engine.Result{}, engine.Failf(protocol.CodeInvalidParams,
			"Unknown cursor. Each can be used once, within %d minutes, by the caller that got it; call the tool again for a new one", lifetime/time.Minute)
	}
	if refusal := tool.Allow(ctx, inv.Env, inv.Request, held.Tool); refusal != nil {
		return engine.Result{}, &engine.Failure{Public: refusal}
	}
	_ = inv.Spaces.Parts.Delete(ctx, key) // or else it expires
	return held.result(inv.Env), nil
}
