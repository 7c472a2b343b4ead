package app

import (
	"fmt"
	"os"

	"go.uber.org/zap"

	"mcpproxy/internal/record"
)

// Record starts a recording. It must come before serving, and the function that it gives after.
func (a *App) Record(path string, force bool) (finish func() error, err error) {
	if target, err := os.Stat(path); err == nil && a.started.Sources.Holds(target) {
		return nil, fmt.Errorf("%s is part of the config being served; record to another file", path)
	}
	a.recorder, err = record.Open(record.Options{Path: path, Force: force, Masker: &a.masker, Logger: a.logs.Logger}, a.tables.Peek())
	if err != nil {
		return nil, err
	}
	a.observers = append(a.observers, a.recorder)
	a.rebuild(a.live)
	a.logs.Info("recording", zap.String("file", path))
	return a.recorder.Close, nil
}
