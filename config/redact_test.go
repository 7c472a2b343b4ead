package config

import (
	"strings"
	"testing"
)

func TestSyntaxErrorsShowNoCredential(t *testing.T) {
	for text, shown := range map[string]string{
		"auth:\n  api_keys:\n    ci: \"KEY\n":                     `ci: "****`,
		"auth:\n  api_keys:\n\tci: KEY\n":                         "ci: ****",
		"auth:\n  api_keys:\n    a: b\n   ci: KEY\n":              "ci: ****",
		"auth:\n  api_keys:\n    ci: KEY: x\n":                    "ci: ****",
		"auth:\n  api_keys:\n    ci: *KEY\n":                      "ci: ****",
		"auth:\n  api_keys:\n    ci: !KEY\n":                      "ci: ****",
		"auth:\n  api_keys:\n    ci: {key: KEY, scopes: [a}\n":    "scopes: [*}",
		"auth: {api_keys: {ci: KEY}\n":                            "{ci: ****",
		"auth: {api_keys: {ci: a,KEY}}\n":                         "a key with no value",
		"admin:\n  listen: x\n  token KEY\nlog: {}\n":             "token ****",
		"server:\n  secret_key: 'KEY\n":                           "secret_key: '****",
		`{"admin": {"token":"KEY" "capture": true}}`:              `"token":"****`,
		"auth:\n  api_keys:\n    ci: KEY\nlog: {level: 'debug}\n": "level: 'debug",
	} {
		_, sources, problems := Load(unpack(t, "-- main.yaml --\n"+strings.ReplaceAll(text, "KEY", "planted-0123456789")))
		if got := problems.Render(sources); strings.Contains(got, "planted") || !strings.Contains(got, shown) {
			t.Errorf("%q: want %s and no key in:\n%s", text, shown, got)
		}
	}
}
