package taskinfo

import (
	"net/http"
	"slices"
	"sync"

	"mcpproxy/internal/mask"
	"mcpproxy/routes"
)

// maxHeaderValues bounds the values that are noted for one task, where each round of a loop may bring more.
const maxHeaderValues = 256

// Credentials has the headers named like one that a task has exchanged with upstreams. The task's own invocation knows
// only those since it last waited. The zero value has none, and nil stands for a call that is no task's run.
type Credentials struct {
	mu         sync.Mutex // guards the rest
	header     http.Header
	count      int
	overflowed bool
}

// Note takes the headers of a request or a reply.
func (c *Credentials) Note(header http.Header) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, values := range header {
		for _, value := range values {
			switch {
			case !mask.MayNameCredential(name) || slices.Contains(c.header[name], value):
			case c.count == maxHeaderValues:
				c.overflowed = true
			default:
				if c.header == nil {
					c.header = http.Header{}
				}
				c.header[name] = append(c.header[name], value)
				c.count++
			}
		}
	}
}

// Forget drops the values, so that what is kept of a run does not hold them.
func (c *Credentials) Forget() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.header = nil
}

// Masker is result.Masker, with what has been noted too.
func (c *Credentials) Masker(result routes.Result, req *routes.Request, base *mask.Masker) (masker *mask.Masker, complete bool) {
	masker, complete = result.Masker(req, base)
	if c == nil {
		return masker, complete
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	masker, _ = routes.Result{}.Masker(&routes.Request{Header: c.header}, masker) // which can't overflow
	// Only an invocation knows the tokens that were obtained for the task.
	return masker, complete && !c.overflowed && result.Invocation != nil
}
