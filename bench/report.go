package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const legend = `
net/http moves the same bytes, and parses none. proxy logs at warn, and proxy-logging at the default level.
proxy-prod also checks an API key and keeps metrics; proxy-rules has 100 rules for another route; proxy-flow answers through a flow.
In brackets is what each adds to proxy. Beside baseline, it is what proxy adds to that.
ratio is the fastest peer's CPU over proxy's, and spread the middle half of that ratio, taken round by round.
p99 and peak are proxy's, and then the fastest peer's or baseline's. busy is the least that a server used of its core.
A wide spread or an idle server means a noisy machine, or load that could not keep up.
`

// A table prints Markdown. Its columns have fixed widths, so that rows can be printed as they are measured.
type table struct {
	servers []server
	// unit is that of the CPU times.
	unit time.Duration
}

func (t table) hasPeers() bool {
	return slices.ContainsFunc(t.servers, func(s server) bool { return s.peer })
}

func (t table) heading() string {
	cells := []string{"workload"}
	for _, s := range t.servers {
		cells = append(cells, s.name)
	}
	if t.hasPeers() {
		cells = append(cells, "ratio", "spread", "goal")
	}
	cells = append(cells, "p99, ms", "peak, MB", "busy")
	return tableLine(cells) + tableLine(append([]string{"---"}, slices.Repeat([]string{"---:"}, len(cells)-1)...))
}

func (t table) row(w workload, row []series) string {
	measured := slices.DeleteFunc(slices.Clone(row), func(s series) bool { return s.err != nil || s.samples == nil })
	var own, rival *series
	busy := 1.0
	for _, s := range measured {
		busy = min(busy, s.busy())
		switch {
		case s.server.name == subject:
			own = &s
		case s.server.name == baseline && !t.hasPeers(), s.server.peer && (rival == nil || s.perCall() < rival.perCall()):
			rival = &s
		}
	}
	cells := []string{w.name + ": " + w.title}
	for _, s := range row {
		cells = append(cells, t.cpuCell(s, own))
	}
	if t.hasPeers() {
		cells = append(cells, ratioCells(own, rival, w.goal)...)
	}
	var p99, peak []string
	for _, s := range []*series{own, rival} {
		if s != nil {
			p99 = append(p99, fmt.Sprintf("%.1f", ratio(s.p99(), time.Millisecond)))
			peak = append(peak, fmt.Sprintf("%.0f", float64(s.peak)/1e6))
		}
	}
	return tableLine(append(cells, strings.Join(p99, " / "), strings.Join(peak, " / "), fmt.Sprintf("%.0f%%", 100*busy)))
}

// cpuCell gives a server's CPU for one call, and for another form of the proxy how that differs from own, which may be nil.
func (t table) cpuCell(s series, own *series) string {
	if s.err != nil {
		return "failed"
	}
	if s.samples == nil {
		return "-"
	}
	cell := fmt.Sprintf("%.1f", ratio(s.perCall(), t.unit))
	switch {
	case own == nil:
	case s.server.name == production:
		cell += fmt.Sprintf(" (%+.0f%%)", 100*ratio(s.perCall(), own.perCall())-100)
	case s.server.name == baseline:
		cell += fmt.Sprintf(" (%+.1f%%)", 100*ratio(own.perCall(), s.perCall())-100)
	case s.server.optional:
		cell += fmt.Sprintf(" (%+.1f)", ratio(s.perCall()-own.perCall(), t.unit))
	}
	return cell
}

// ratioCells gives the ratio, its spread and the goal. Own and peer may be nil.
func ratioCells(own, peer *series, goal float64) []string {
	if own == nil || peer == nil {
		return []string{"-", "-", fmt.Sprintf("%g×", goal)}
	}
	var rounds []float64
	for i, round := range own.samples {
		rounds = append(rounds, ratio(peer.samples[i].perCall, round.perCall))
	}
	times, verdict := ratio(peer.perCall(), own.perCall()), "met"
	if times < goal {
		verdict = "missed"
	}
	return []string{
		fmt.Sprintf("%.2f× %s", times, peer.server.name),
		fmt.Sprintf("%.2f-%.2f", quantile(rounds, 0.25), quantile(rounds, 0.75)),
		fmt.Sprintf("%g× %s", goal, verdict),
	}
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func tableLine(cells []string) string {
	var line strings.Builder
	fmt.Fprintf(&line, "| %-44s |", cells[0])
	for _, cell := range cells[1:] {
		fmt.Fprintf(&line, " %13s |", cell)
	}
	return line.String() + "\n"
}
