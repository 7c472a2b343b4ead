package config

// API is an OpenAPI document as config values.
type API struct{}
