package example

// CheckExample is for the tests that load a config, and so must be outside this package.
var CheckExample = checkExample
