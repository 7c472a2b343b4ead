package app

import (
	"io"
	"os"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"mcpproxy/config"
	"mcpproxy/internal/mask"
)

// logs is the process's log.
type logs struct {
	*zap.Logger
	level  zap.AtomicLevel
	buffer *zapcore.BufferedWriteSyncer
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
	// A write for each call's line would cost a fifth as much as the call. The buffer never splits a line.
	l := &logs{level: zap.NewAtomicLevel(), buffer: &zapcore.BufferedWriteSyncer{
		WS: zapcore.AddSync(masker.Writer(out)), Size: 64 << 10, FlushInterval: 100 * time.Millisecond,
	}}
	l.setLevel(cfg.Level)
	l.Logger = zap.New(zapcore.NewCore(encoder, l.buffer, l.level))
	return l
}

// setLevel ignores a name that is no level, which the load has refused.
func (l *logs) setLevel(name string) { _ = l.level.UnmarshalText([]byte(name)) }

// flush writes the buffered lines. A log that can't be written has nowhere to say so.
func (l *logs) flush() { _ = l.buffer.Sync() }

func (l *logs) close() { _ = l.buffer.Stop() }
