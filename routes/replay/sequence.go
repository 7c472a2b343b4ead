package replay

import (
	"context"
	"slices"
	"sort"
	"strconv"

	"mcpproxy/config"
	"mcpproxy/internal/store"
	"mcpproxy/routes/template"
)

// stageTurns is how far apart the stages of a sequence start. An entry with only_after starts a stage, so no number of
// calls reaches it: only a write can move the counter there. The counter is part of the stored format.
const stageTurns = 1_000_000_000

// Sequence is the entries that answer the same calls, one after another.
type Sequence struct {
	Pattern Pattern
	Entries []*Entry
	// counter names the number of turns taken, in a caller's state. Unless other routes move the sequence, and it is
	// shared, the name still needs the Version of a call.
	counter string
	shared  bool
	// spelling is the Key of the params as they were written.
	spelling string
}

// Entry is one answer of a sequence.
type Entry struct {
	Decl *config.Recorded
	*Reply
	// start counts the turns ahead of its first.
	start int
	// moves are what its calls do to other sequences.
	moves []move
}

func (s *Sequence) add(decl *config.Recorded) {
	entry := &Entry{Decl: decl, Reply: ReplyOf(decl)}
	if len(s.Entries) > 0 {
		last := s.Entries[len(s.Entries)-1]
		entry.start = last.start + last.Decl.Times
	}
	if decl.OnlyAfter != nil {
		entry.start = (entry.start/stageTurns + 1) * stageTurns
	}
	s.Entries = append(s.Entries, entry)
}

// Counts reports whether a call of the sequence changes what is stored.
func (s *Sequence) Counts() bool {
	first := s.Entries[0]
	return len(s.Entries) > 1 || first.start > 0 || first.moves != nil
}

// Turns is where one caller's counters are.
type Turns struct {
	Space         store.Space
	Group, Caller string
}

func (t Turns) key(name string) store.Key {
	return store.Key{Group: t.Group, Name: name, Owner: t.Caller}
}

// take gives the entry whose turn it is, and moves the sequences that follow that entry. It gives nil if every entry
// waits for a write, or, with runsOut, once the last one has had the times that it names.
func (s *Sequence) take(ctx context.Context, call Call, runsOut bool) (*Entry, error) {
	last := s.Entries[len(s.Entries)-1]
	runsOut = runsOut && last.Decl.Has("times")
	if !s.Counts() && !runsOut {
		return last, nil
	}
	turns, counter := call.Turns, s.counter
	if !s.shared {
		counter = "replay/" + template.Digest(append(slices.Clip(call.Version), []byte(counter))...)
	}
	turn, _, err := turns.Space.Incr(ctx, turns.key(counter), 0, 0)
	started := sort.Search(len(s.Entries), func(i int) bool { return s.Entries[i].start >= turn })
	if err != nil || started == 0 || runsOut && turn > last.start+last.Decl.Times {
		return nil, err
	}
	entry := s.Entries[started-1]
	nth := min(turn-entry.start, entry.Decl.Times)
	for _, m := range entry.moves {
		if m.call == nth {
			if err := m.apply(ctx, turns); err != nil {
				return nil, err
			}
		}
	}
	return entry, nil
}

// followsWrites reports whether the calls of other entries move the sequence.
func (s *Sequence) followsWrites() bool {
	return slices.ContainsFunc(s.Entries, func(e *Entry) bool { return e.Decl.After != nil || e.Decl.OnlyAfter != nil })
}

// move makes an entry the next of its sequence, at the nth call of the entry that has the move.
type move struct {
	call     int
	sequence *Sequence
	to       *Entry
}

// apply moves a sequence back only to an entry with only_after. For any other, nothing says that the write is its cause.
func (m move) apply(ctx context.Context, turns Turns) error {
	key, start := turns.key(m.sequence.counter), strconv.AppendInt(nil, int64(m.to.start), 10)
	if m.to.Decl.OnlyAfter != nil {
		return turns.Space.Set(ctx, key, start, 0)
	}
	for {
		stored, err := turns.Space.Get(ctx, key)
		taken, _ := strconv.Atoi(string(stored)) // none counts as 0
		// Nor does it pass an entry that still waits for its own write.
		if err != nil || taken >= m.to.start || taken/stageTurns < m.to.start/stageTurns {
			return err
		}
		if swapped, err := turns.Space.Swap(ctx, key, stored, start, 0); swapped || err != nil {
			return err
		}
	}
}
