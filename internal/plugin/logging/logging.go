// Package logging makes the host's hclog logger.
package logging

import (
	"context"
	"io"
	"log/slog"
	"os"

	"github.com/hashicorp/go-hclog"
)

// FromEnvironment logs to standard error at the level that OPKIT_LOG names,
// and otherwise not at all.
func FromEnvironment() hclog.Logger {
	level := hclog.LevelFromString(os.Getenv("OPKIT_LOG"))
	if level == hclog.NoLevel {
		level = hclog.Off
	}
	return hclog.New(&hclog.LoggerOptions{Name: "opkit", Level: level, Output: os.Stderr})
}

// ForNotices is FromEnvironment if OPKIT_LOG is set, and otherwise logs to slog's default.
func ForNotices() hclog.Logger {
	if os.Getenv("OPKIT_LOG") != "" {
		return FromEnvironment()
	}
	return FromSlog(slog.Default())
}

// FromSlog passes every record on to logger. It returns nil for nil.
func FromSlog(logger *slog.Logger) hclog.Logger {
	if logger == nil {
		return nil
	}
	lowest := hclog.Trace
	for lowest < hclog.Off && !logger.Enabled(context.Background(), slogLevel(lowest)) {
		lowest++
	}
	intercept := hclog.NewInterceptLogger(&hclog.LoggerOptions{Name: "opkit", Level: lowest, Output: io.Discard})
	intercept.RegisterSink(sink{logger})
	return intercept
}

type sink struct{ logger *slog.Logger }

func (s sink) Accept(name string, level hclog.Level, message string, args ...any) {
	s.logger.Log(context.Background(), slogLevel(level), message, append([]any{"logger", name}, args...)...)
}

// slogLevel relies on both packages having evenly spaced levels.
func slogLevel(level hclog.Level) slog.Level {
	if level == hclog.NoLevel {
		return slog.LevelInfo
	}
	return slog.Level(level-hclog.Info) * (slog.LevelWarn - slog.LevelInfo)
}
