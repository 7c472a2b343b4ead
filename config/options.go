package config

import "mcpproxy/config/node"

// Options says what to load. Layers apply in the order of the fields, and the last wins.
type Options struct {
	Files []string
	// Environ is the environment, as os.Environ gives it.
	Environ []string
	Flags   []Override
	// StandIns loads a config only to see what it offers, and never to serve it: no secret is read, unset variables
	// get a stand-in, and the settings that only a running server needs are left out.
	StandIns bool
	// Eval is nil if a setting that holds ${{ }} is to be an error.
	Eval Evaluator
	// Steps are the actions that a step may have.
	Steps []StepKind
}

// Evaluator gives the value of a string that holds ${{ }}. Secrets says whether it may read c.Secrets. An error with a
// method Offset() int is placed at that byte of source, and one with Hint() string gives the fix.
type Evaluator func(source string, at node.Pos, c *Constants, secrets bool) (any, error)

// Override is a setting given by a flag, such as {"--listen", {"server", "listen"}, ":80"}.
type Override struct {
	Flag  string
	Path  []string
	Value string
}
