package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"mcpproxy/upstream/signin"
)

// maxSignIns bounds the sign-ins to one upstream in one run of call.
const maxSignIns = 3

// errNeedsSignIn ends an attempt that can be made again after a sign-in.
var errNeedsSignIn = errors.New("a sign-in is needed")

// callSignIns signs in when a call needs it, and then has the call start again. A person may take longer than any
// call may, so the call does not wait.
type callSignIns struct {
	process signin.Process

	mu sync.Mutex // guards the rest
	// done counts the sign-ins to each upstream.
	done map[string]int
	// forCall and forCatalog are the present attempt's first needs of each kind, or nil.
	forCall, forCatalog *signin.Need
	stop                context.CancelFunc
}

// run makes attempts until one ends with no need of a sign-in.
func (c *callSignIns) run(cmd *cobra.Command, remote *remote, attempt func(context.Context, context.CancelFunc) error) error {
	c.process.OnNeed, c.done = c.note, map[string]int{}
	for {
		ctx, stop := context.WithCancel(cmd.Context())
		c.mu.Lock()
		c.forCall, c.forCatalog, c.stop = nil, nil, stop
		c.mu.Unlock()
		err := attempt(ctx, stop)
		stop()
		if !errors.Is(err, errNeedsSignIn) && (err == nil || c.need(false) == nil) {
			return err
		}
		need := c.need(true)
		cmd.PrintErrln(whySignIn(need))
		session, err := signIn(cmd, need.Upstream, need.Flow)
		if err != nil {
			return remote.explainSignIn(need, err)
		}
		c.mu.Lock()
		c.done[need.Upstream]++
		c.mu.Unlock()
		remote.session = session
		if err := c.process.Keep(cmd.Context(), *need, session); err != nil {
			return err
		}
	}
}

func whySignIn(need *signin.Need) string {
	why := need.Upstream + " needs a sign-in, which will last for this run alone."
	if need.Flow.Config.PerCaller && need.Caller == "" {
		why += " To use a caller's own, give --caller ID."
	}
	return why
}

// note keeps a need that a sign-in may meet, and stops the call if it is the call's.
func (c *callSignIns) note(need signin.Need) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.done[need.Upstream] >= maxSignIns || c.done[need.Upstream] > 0 && askedAlready(need.Flow):
	case need.ForCatalog:
		c.forCatalog = cmp.Or(c.forCatalog, &need)
	case need.Repeatable:
		c.forCall = cmp.Or(c.forCall, &need)
		c.stop()
	}
}

// askedAlready reports whether the scopes that an upstream misses are ones that the last sign-in asked for.
func askedAlready(f signin.Flow) bool {
	return f.Challenge != nil && f.Challenge.InsufficientScope && f.Earlier != nil &&
		!slices.ContainsFunc(f.Challenge.Scopes, func(scope string) bool { return !slices.Contains(f.Earlier.Scopes, scope) })
}

// need gives what the call needs, or else what a catalogue does if that counts, or nil.
func (c *callSignIns) need(catalogCounts bool) *signin.Need {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.forCall == nil && catalogCounts {
		return c.forCatalog
	}
	return c.forCall
}
