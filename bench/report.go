package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const legend = `
proxy logs at warn, and proxy-logging at the default level. proxy-prod also checks an API key and keeps metrics;
in brackets is what it adds to proxy. Beside baseline, it is what proxy adds to that.
proxy-rules has 100 rules for another route, and proxy-flow answers through a flow; in brackets are the µs that this adds.
The ratio is the fastest peer's CPU over the proxy's.
spread is the widest range of a server's rounds, and busy the least that a server used of its core:
a wide spread or an idle server means a noisy machine, or load that could not keep up.
`

// heading starts a Markdown table. Columns have fixed widths, so that rows can be printed as they are measured.
func heading(servers []server) string {
	cells := []string{"workload"}
	for _, s := range servers {
		cells = append(cells, s.name)
	}
	cells = append(cells, "ratio", "goal", "spread", "busy")
	return tableLine(cells) + tableLine(append([]string{"---"}, slices.Repeat([]string{"---:"}, len(cells)-1)...))
}

func reportRow(w workload, row []series) string {
	cells := []string{w.name + ": " + w.title}
	var proxy, peer time.Duration
	var peerName string
	spread, busy := 0.0, 1.0
	for _, s := range row {
		switch {
		case s.err != nil:
			cells = append(cells, "failed")
		case s.samples == nil:
			cells = append(cells, "-")
		default:
			cost := s.median().perCall
			cells = append(cells, fmt.Sprintf("%.1f", float64(cost)/float64(time.Microsecond)))
			if s.server.name == production && proxy > 0 {
				cells[len(cells)-1] += fmt.Sprintf(" (%+.0f%%)", 100*float64(cost-proxy)/float64(proxy))
			}
			if s.server.layer != "" && proxy > 0 {
				cells[len(cells)-1] += fmt.Sprintf(" (%+.1f)", float64(cost-proxy)/float64(time.Microsecond))
			}
			if s.server.name == baseline && proxy > 0 {
				cells[len(cells)-1] += fmt.Sprintf(" (%+.1f%%)", 100*float64(proxy-cost)/float64(cost))
			}
			spread, busy = max(spread, s.spread()), min(busy, s.median().busy)
			if s.server.name == servers()[0].name {
				proxy = cost
			} else if s.server.isPeer() && (peer == 0 || cost < peer) {
				peer, peerName = cost, s.server.name
			}
		}
	}
	ratio, goal := "-", fmt.Sprintf("%g×", w.goal)
	if proxy > 0 && peer > 0 {
		times := float64(peer) / float64(proxy)
		ratio = fmt.Sprintf("%.2f× %s", times, peerName)
		if times >= w.goal {
			goal += " met"
		} else {
			goal += " missed"
		}
	}
	return tableLine(append(cells, ratio, goal, fmt.Sprintf("%.0f%%", 100*spread), fmt.Sprintf("%.0f%%", 100*busy)))
}

func tableLine(cells []string) string {
	var line strings.Builder
	fmt.Fprintf(&line, "| %-28s |", cells[0])
	for i, cell := range cells[1:] {
		width := 13
		if i >= len(cells)-3 { // the two percentages
			width = 6
		}
		fmt.Fprintf(&line, " %*s |", width, cell)
	}
	return line.String() + "\n"
}
