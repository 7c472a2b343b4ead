package tasks

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
)

// Info is a task that has not ended, as an operator sees it.
type Info struct {
	ID, Tool, Caller string
	Status           engine.TaskStatus
	Message          string
	Created, Updated time.Time
	// Cancelling means that it has been told to end, and Here that this process is its worker.
	Cancelling, Here bool
}

// List gives at most limit of the tasks of every caller and process that have not ended, newest first, and how many
// there are. If there are more, which of them it gives is arbitrary.
func (m *Manager) List(ctx context.Context, limit int) (shown []Info, total int, _ error) {
	table := m.opts.Acquire()
	defer table.Release()
	keys, err := m.unfinished(ctx, table.Env(), "")
	if err != nil {
		return nil, 0, err
	}
	for _, key := range keys[:min(limit, len(keys))] {
		rec, err := recordsOf(table.Env()).get(ctx, key)
		if err != nil && !errors.Is(err, errUnknown) {
			return nil, 0, err
		}
		if err == nil && !rec.ended() {
			shown = append(shown, Info{
				ID: key.Name, Tool: rec.Tool, Caller: engine.Caller{ID: strings.TrimPrefix(key.Group, callerGroup)}.Name(), Status: rec.Status,
				Message: rec.Message, Created: rec.Created, Updated: rec.Updated, Cancelling: rec.Cancel, Here: rec.Worker == m.opts.Worker,
			})
		}
	}
	slices.SortFunc(shown, func(a, b Info) int { return b.Created.Compare(a.Created) })
	return shown, len(shown) + max(len(keys)-limit, 0), nil
}

// CancelAny cancels a task of any caller. It gives the status that the task has after a short while, or "" if none with
// this id was running.
func (m *Manager) CancelAny(ctx context.Context, id string) (engine.TaskStatus, error) {
	table := m.opts.Acquire()
	defer table.Release()
	keys, err := m.unfinished(ctx, table.Env(), id)
	i := slices.IndexFunc(keys, func(key store.Key) bool { return key.Name == id })
	if i < 0 {
		return "", err
	}
	rec, err := cancelTask(ctx, table.Env(), keys[i])
	if errors.Is(err, errUnknown) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return rec.Status, nil
}

// unfinished gives the keys of the fleet's tasks whose ids start with a prefix, sorted by id.
func (m *Manager) unfinished(ctx context.Context, env *engine.Env, prefix string) (keys []store.Key, _ error) {
	workers, err := env.Spaces.Workers.List(ctx, m.lease.fleetGroup(), "")
	if err != nil {
		return nil, err
	}
	for _, w := range workers {
		entries, err := tasksOf(ctx, env.Spaces.Workers, w.Name, prefix)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			keys = append(keys, taskOfEntry(e))
		}
	}
	// Two workers have a task while one takes it over.
	slices.SortFunc(keys, func(a, b store.Key) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(keys), nil
}
