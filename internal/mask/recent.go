package mask

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
)

// generationBytes is how much a generation holds before it becomes the old one.
const generationBytes = 8 << 20

// recent holds secrets that come and go. It forgets one only after a whole generation of others has been used since.
type recent struct {
	used       atomic.Bool
	mu         sync.RWMutex
	young, old generation
}

// generation finds spellings by their last bytes, where tokens differ, so a search does not slow down as it fills.
type generation struct {
	secrets map[string]bool
	byEnd   map[[shortest]byte][][]byte
	size    int
}

// Use masks secrets that were obtained while running. Call it at each use: those long unused are forgotten.
func (m *Masker) Use(secrets ...string) {
	for _, secret := range secrets {
		if len(secret) >= shortest {
			m.recent.use(secret)
		}
	}
}

func (r *recent) use(secret string) {
	r.mu.RLock()
	known := r.young.secrets[secret]
	r.mu.RUnlock()
	if known {
		return
	}
	forms := spell(secret)
	slices.Sort(forms)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.young.secrets == nil || r.young.size > generationBytes {
		r.old, r.young = r.young, generation{secrets: map[string]bool{}, byEnd: map[[shortest]byte][][]byte{}}
	}
	const overhead = 128
	r.young.secrets[secret] = true
	for _, text := range slices.Compact(forms) {
		form := []byte(text)
		end := [shortest]byte(form[len(form)-shortest:])
		r.young.byEnd[end] = append(r.young.byEnd[end], form)
		r.young.size += len(form) + overhead
	}
	r.used.Store(true)
}

// mask gives data itself when there is nothing to replace.
func (r *recent) mask(data []byte) []byte {
	if !r.used.Load() {
		return data
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	var kept [][]byte
	rest := len(data)
	for end := rest; end >= shortest; end-- {
		if n := max(r.young.ending(data[:end]), r.old.ending(data[:end])); n > 0 {
			kept = append(kept, data[end:rest])
			rest = end - n
			end = rest + 1
		}
	}
	if kept == nil {
		return data
	}
	kept = append(kept, data[:rest])
	slices.Reverse(kept)
	return bytes.Join(kept, []byte(Stars))
}

// ending gives the length of the longest spelling that data ends with, or 0.
func (g *generation) ending(data []byte) (longest int) {
	for _, form := range g.byEnd[[shortest]byte(data[len(data)-shortest:])] {
		if len(form) > longest && bytes.HasSuffix(data, form) {
			longest = len(form)
		}
	}
	return longest
}
