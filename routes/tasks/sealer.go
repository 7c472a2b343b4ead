package tasks

import (
	"context"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"maps"
	"slices"
	"time"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// largeValue is the size from which a value is stored apart from its task's record.
const largeValue = 2 << 10

// savedRun is all that a task needs in order to go on in another process. It holds the caller's token and headers, so it
// is sealed. Its JSON is part of the stored format: bytes and raw JSON are each a list that holds them in base64, or else the
// name under which they are stored apart.
type savedRun struct {
	Call  *savedCall
	State *engine.State
}

// sealedRun is what is sealed in a record.
type sealedRun struct {
	Run jsontext.Value
	// Secrets are those that its values hold. The process that goes on with it may never have seen one, and must mask it.
	Secrets []string `json:",omitzero"`
}

// sealer seals and opens the saved runs of one task. It stores each large value only once, for as long as the runs have
// the same slice. It serves one goroutine at a time.
type sealer struct {
	env  *engine.Env
	aead cipher.AEAD
	key  store.Key
	// expires is when the task does.
	expires time.Time
	// stored has the name of each large value that is in the store.
	stored  map[sliceID]string
	secrets []string
}

// sliceID is equal for two slices only if they are the same bytes in memory.
type sliceID struct {
	first  *byte
	length int
}

func idOf(data []byte) sliceID { return sliceID{&data[0], len(data)} }

func newSealer(ctx context.Context, env *engine.Env, key store.Key, expires time.Time) (*sealer, error) {
	aead, err := env.LastingSealer(ctx)
	return &sealer{env: env, aead: aead, key: key, expires: expires, stored: map[sliceID]string{}}, err
}

// owner binds what is sealed to its task and its caller.
func (s *sealer) owner() []byte { return []byte(s.key.Name + s.key.Group) }

// seal stores a run's new large values. It gives the body for the record, and the names of all of the run's large values.
func (s *sealer) seal(ctx context.Context, saved savedRun) (body []byte, values []string, err error) {
	used, room := map[sliceID]string{}, int(s.env.Config.Server.Limits.TaskBytes)
	write := func(enc *jsontext.Encoder, data []byte) error {
		if len(data) < largeValue {
			s.noteSecrets(data)
			return json.MarshalEncode(enc, []string{base64.StdEncoding.EncodeToString(data)})
		}
		room -= len(data)
		if room < 0 {
			return errTooLarge
		}
		name, err := s.store(ctx, data)
		if err != nil {
			return err
		}
		used[idOf(data)] = name
		return enc.WriteToken(jsontext.String(name))
	}
	run, err := json.Marshal(saved, jsontext.AllowInvalidUTF8(true), json.WithMarshalers(json.JoinMarshalers(
		json.MarshalToFunc(write), json.MarshalToFunc(func(enc *jsontext.Encoder, raw protocol.Raw) error { return write(enc, raw) }))))
	if err == nil && len(run) > room {
		err = errTooLarge
	}
	if err != nil {
		return nil, nil, err
	}
	s.stored = used
	plain, err := json.Marshal(sealedRun{run, s.secrets}, jsontext.AllowInvalidUTF8(true))
	return s.aead.Seal(nil, nil, plain, s.owner()), slices.Sorted(maps.Values(used)), err
}

// store gives the name of a large value, which it stores unless it has.
func (s *sealer) store(ctx context.Context, data []byte) (string, error) {
	if name, ok := s.stored[idOf(data)]; ok {
		return name, nil
	}
	s.noteSecrets(data)
	name, lifetime := rand.Text(), s.expires.Sub(s.env.Clock.Now())+keptPastExpiry
	err := s.env.Spaces.TaskValues.Set(ctx, store.Key{Group: s.key.Group, Name: name, Owner: s.key.Owner}, s.aead.Seal(nil, nil, data, s.owner()), max(lifetime, time.Minute))
	if err != nil {
		return "", storeError{err}
	}
	s.stored[idOf(data)] = name
	return name, nil
}

// storeError tells a failure of the store from one of a value.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

func (s *sealer) noteSecrets(data []byte) {
	known := s.env.Masker.InResults()
	if known == nil || !(mask.Filter{known}).Finds(data) {
		return
	}
	for _, secret := range known.Secrets() {
		if !slices.Contains(s.secrets, secret) && (mask.Filter{mask.NewSet(secret)}).Finds(data) {
			s.secrets = append(s.secrets, secret)
		}
	}
}

// open undoes seal. Its error is a storeError, or else the run is lost.
func (s *sealer) open(ctx context.Context, body []byte) (saved savedRun, _ error) {
	var sealed sealedRun
	plain, err := s.aead.Open(nil, nil, body, s.owner())
	if err == nil {
		err = json.Unmarshal(plain, &sealed)
	}
	if err != nil {
		return saved, err
	}
	s.secrets = sealed.Secrets
	read := func(dec *jsontext.Decoder, into *[]byte) error {
		if dec.PeekKind() == '[' {
			var inline [1]string
			err := json.UnmarshalDecode(dec, &inline)
			if err == nil && inline[0] != "" {
				*into, err = base64.StdEncoding.DecodeString(inline[0])
			}
			return err
		}
		name, err := dec.ReadToken()
		if err == nil {
			*into, err = s.load(ctx, name.String())
		}
		return err
	}
	err = json.Unmarshal(sealed.Run, &saved, json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFromFunc(read), json.UnmarshalFromFunc(func(dec *jsontext.Decoder, into *protocol.Raw) error { return read(dec, (*[]byte)(into)) }))))
	return saved, err
}

func (s *sealer) load(ctx context.Context, name string) ([]byte, error) {
	sealed, err := s.env.Spaces.TaskValues.Get(ctx, store.Key{Group: s.key.Group, Name: name})
	if err != nil {
		return nil, storeError{err}
	}
	if err := budget.From(ctx).TryCharge(len(sealed)); budget.Busy(err) {
		return nil, storeError{err} // which has it read again later
	}
	data, err := s.aead.Open(nil, nil, sealed, s.owner())
	if err != nil {
		return nil, err
	}
	s.stored[idOf(data)] = name
	return data, nil
}
