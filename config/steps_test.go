package config_test

import (
	"mcpproxy/config"
	"mcpproxy/routes"
)

func init() { config.StepKinds = routes.Language().Steps }
