// Package taskinfo gives a task's settings in the form that operators see.
package taskinfo

import (
	"strings"
	"time"

	"mcpproxy/config"
)

// Settings are those of a task, under the config's keys and in its notation.
type Settings struct {
	Required bool   `json:"required"`
	TTL      string `json:"ttl"`
	Poll     string `json:"poll"`
	// Wait is empty if the task is required, since no call waits for it then.
	Wait string `json:"wait,omitzero"`
}

// SettingsOf gives nil for nil.
func SettingsOf(task *config.Task) *Settings {
	if task == nil {
		return nil
	}
	settings := &Settings{Required: task.Required, TTL: durationText(task.TTL), Poll: durationText(task.Poll)}
	if !task.Required {
		settings.Wait = durationText(task.Wait)
	}
	return settings
}

func (s *Settings) String() string {
	text := "ttl " + s.TTL + ", poll " + s.Poll
	if s.Required {
		return "required, " + text
	}
	return text + ", wait " + s.Wait
}

// durationText gives 24h where the duration's own String gives 24h0m0s.
func durationText(d time.Duration) string {
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}
