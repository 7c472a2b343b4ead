package compile

import (
	"slices"

	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// ResumePoint is what a step that can be suspended must know of the steps around it. It is complete once the body is.
type ResumePoint struct {
	// Keep has the names that this step and later ones read.
	Keep []string
	// KeepsReply means that the latest upstream reply may become the route's answer.
	KeepsReply bool
	// First means that nothing with an effect comes before, so that answers count without state.
	First bool

	bound *template.Names
	// firstRead is the number of paths that had been read before it.
	firstRead int
}

// Resumable makes the step that is being compiled go on with resume after a suspension. The names that it keeps are
// those of the expressions that are compiled after this.
func (b *Block) Resumable(resume func(*engine.Runner, *engine.State) (any, error)) *ResumePoint {
	point := &ResumePoint{First: !b.effects, bound: b.Nested(), firstRead: len(b.Reads.Paths)}
	b.Compiled.Resume, b.resumePoints, b.sinceCall = resume, append(b.resumePoints, point), append(b.sinceCall, point)
	return point
}

// KeepReply has the latest upstream reply carried across the suspensions that have come since.
func (b *Block) KeepReply() {
	for _, point := range b.sinceCall {
		point.KeepsReply = true
	}
}

// settle keeps the names that are read later, less the ones that come with each request.
func (p *ResumePoint) settle(reads *template.Reads) {
	for _, path := range reads.Paths[p.firstRead:] {
		if name := path[0]; p.bound.Has(name) && name != "params" && !template.AboutCaller(path) && !slices.Contains(p.Keep, name) {
			p.Keep = append(p.Keep, name)
		}
	}
	p.bound = nil
}
