package config

import "time"

// Task says how a tool runs in the background. "true" stands for the defaults, and "false" for no task.
type Task struct {
	Origin
	Required bool          `key:"required" doc:"Refuse a client that does not declare the tasks extension."`
	TTL      time.Duration `key:"ttl" positive:"true" default:"24h" doc:"How long the task and its result are kept, from its start. One that is still running is cancelled."`
	Poll     time.Duration `key:"poll" positive:"true" default:"1s" doc:"How often a client with the extension should ask about it."`
	Wait     time.Duration `key:"wait" positive:"true" default:"45s" doc:"How long the call of any other client waits, before it gets a task_id for get_task."`

	// Off is set by "task: false".
	Off bool
}

func (t *Task) setEnabled(on bool) { t.Off = !on }

// MayOutlastCall reports whether a client may get word that the task is still running, in place of its result. It is false for nil.
func (t *Task) MayOutlastCall() bool { return t != nil && !t.Required }

// AllTaskBytes is the size of all tasks together.
func (l *Limits) AllTaskBytes() Size { return 64 * l.TaskBytes }
