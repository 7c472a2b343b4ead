package config

func Parse(name string, data []byte) (*Node, Problems) { panic("not written") }
func decodeText(data []byte) string                    { return string(data) }
func Load(Options) (*Config, *Sources, Problems)       { panic("not written") }
func JSONSchema() []byte                               { panic("not written") }
func Reference() string                                { panic("not written") }

type Watcher struct{}

func NewWatcher() (*Watcher, error)       { panic("not written") }
func (*Watcher) Watch(*Sources)           {}
func (*Watcher) Changes() <-chan struct{} { return nil }
func (*Watcher) Close()                   {}
