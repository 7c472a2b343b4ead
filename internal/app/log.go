package app

import (
	"io"
	"os"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"mcpproxy/config"
	"mcpproxy/internal/mask"
)

// logs is the process's log.
type logs struct {
	*zap.Logger
	level zap.AtomicLevel
	queue *logQueue
}

func newLogs(cfg config.Log, out io.Writer, masker *mask.Masker) *logs {
	encoding := zapcore.EncoderConfig{
		TimeKey: "time", LevelKey: "level", MessageKey: "msg", EncodeLevel: zapcore.LowercaseLevelEncoder,
		EncodeTime: zapcore.ISO8601TimeEncoder, EncodeDuration: zapcore.SecondsDurationEncoder,
	}
	encoder := zapcore.NewJSONEncoder(encoding)
	if file, ok := out.(*os.File); cfg.Format == "text" || cfg.Format == "" && ok && term.IsTerminal(int(file.Fd())) {
		encoding.EncodeTime, encoding.EncodeDuration = zapcore.TimeEncoderOfLayout("15:04:05.000"), zapcore.StringDurationEncoder
		encoding.EncodeLevel, encoding.ConsoleSeparator = zapcore.CapitalLevelEncoder, " "
		encoder = zapcore.NewConsoleEncoder(encoding)
	}
	l := &logs{level: zap.NewAtomicLevel()}
	l.queue = startLogQueue(masker.Writer(out), func(dropped int64) {
		l.Warn("log lines were dropped, since nothing read them", zap.Int64("lines", dropped))
	})
	l.setLevel(cfg.Level)
	l.Logger = zap.New(zapcore.NewCore(encoder, l.queue, l.level))
	return l
}

// setLevel ignores a name that is no level, which the load has refused.
func (l *logs) setLevel(name string) { _ = l.level.UnmarshalText([]byte(name)) }

// flush writes the queued lines.
func (l *logs) flush() { _ = l.queue.Sync() }

func (l *logs) close() { l.queue.close() }
