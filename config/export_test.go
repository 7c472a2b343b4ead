package config

// StepKinds is the real table of steps. A test in this package can't import it, so steps_test.go sets it.
var StepKinds []StepKind
