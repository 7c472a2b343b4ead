package config

import (
	"strings"
	"time"
)

// Mock is a route's second body, which --mock serves. With no body of its own it answers with an example.
type Mock struct {
	Origin
	Faults *Faults `key:"faults" doc:"Slowness and failures to inject."`
	Body   `group:"body"`
}

// Faults makes a mock as unreliable as the real thing.
type Faults struct {
	Origin
	Delay     string    `key:"delay" doc:"A pause before each call: 200ms, or a range such as 50ms..300ms."`
	ErrorRate float64   `key:"error_rate" doc:"The share of calls, from 0 to 1, that fail with error."`
	Error     *FailStep `key:"error" doc:"What those calls get. Default: 503."`
	DropRate  float64   `key:"drop_rate" doc:"The share of calls, from 0 to 1, that get no answer."`

	// Shortest and Longest are the ends of Delay.
	Shortest, Longest time.Duration
}

func (f *Faults) check(c *checker) {
	if c.given("delay") {
		from, to, isRange := strings.Cut(f.Delay, "..")
		if !isRange {
			to = from
		}
		var errFrom, errTo error
		f.Shortest, errFrom = time.ParseDuration(strings.TrimSpace(from))
		f.Longest, errTo = time.ParseDuration(strings.TrimSpace(to))
		if errFrom != nil || errTo != nil || f.Shortest < 0 || f.Longest < f.Shortest {
			c.invalid("delay", "write 200ms, or 50ms..300ms with a unit on both ends", "must be a duration, or a range from the shorter to the longer")
		}
	}
	for key, rate := range map[string]float64{"error_rate": f.ErrorRate, "drop_rate": f.DropRate} {
		if rate < 0 || rate > 1 {
			c.invalid(key, "0.1 is one call in ten", "must be from 0 to 1")
		}
	}
	if c.given("error") && !c.given("error_rate") {
		c.missing("error_rate", "say how often the error comes, as in error_rate: 0.1")
	}
}
