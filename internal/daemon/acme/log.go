package acme

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// newZapLogger returns the kind of logger that certmagic takes. Its lines join the daemon's, in the same format.
func newZapLogger(logger *slog.Logger) *zap.Logger {
	return zap.New(slogCore{logger: logger.With("part", "acme")})
}

// A slogCore passes zap's entries to a [slog.Logger].
type slogCore struct{ logger *slog.Logger }

// slogLevel converts a level. Both packages count from info as zero, and slog's steps are four apart.
func slogLevel(level zapcore.Level) slog.Level {
	return min(slog.Level(level)*4, slog.LevelError)
}

func attributes(fields []zapcore.Field) (pairs []any) {
	encoder := zapcore.NewMapObjectEncoder()
	for _, field := range fields {
		field.AddTo(encoder)
	}
	for _, key := range slices.Sorted(maps.Keys(encoder.Fields)) {
		pairs = append(pairs, key, encoder.Fields[key])
	}
	return pairs
}

func (c slogCore) Enabled(level zapcore.Level) bool {
	return c.logger.Enabled(context.Background(), slogLevel(level))
}

func (c slogCore) With(fields []zapcore.Field) zapcore.Core {
	return slogCore{logger: c.logger.With(attributes(fields)...)}
}

func (c slogCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c slogCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	c.logger.Log(context.Background(), slogLevel(entry.Level), entry.Message, attributes(fields)...)
	return nil
}

func (slogCore) Sync() error { return nil }
