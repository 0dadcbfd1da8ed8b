package serve

import (
	"context"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// logHandler spares backends a dependency on hclog, in whose format hosts read a plugin's log.
type logHandler struct {
	logger hclog.Logger
	prefix string // the open groups
}

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return hclogLevel(level) >= h.logger.GetLevel()
}

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	var pairs []any
	for a := range record.Attrs {
		pairs = appendPairs(pairs, h.prefix, a)
	}
	h.logger.Log(hclogLevel(record.Level), record.Message, pairs...)
	return nil
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.logger = h.logger.With(appendPairs(nil, h.prefix, attrs...)...)
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	h.prefix = within(h.prefix, name)
	return h
}

func appendPairs(pairs []any, prefix string, attrs ...slog.Attr) []any {
	for _, a := range attrs {
		if value := a.Value.Resolve(); value.Kind() == slog.KindGroup {
			pairs = appendPairs(pairs, within(prefix, a.Key), value.Group()...)
		} else if a.Key != "" {
			pairs = append(pairs, prefix+a.Key, value.String())
		}
	}
	return pairs
}

func within(prefix, group string) string {
	if group == "" {
		return prefix
	}
	return prefix + group + "."
}

func hclogLevel(level slog.Level) hclog.Level {
	switch {
	case level >= slog.LevelError:
		return hclog.Error
	case level >= slog.LevelWarn:
		return hclog.Warn
	case level >= slog.LevelInfo:
		return hclog.Info
	case level >= slog.LevelDebug:
		return hclog.Debug
	}
	return hclog.Trace
}
