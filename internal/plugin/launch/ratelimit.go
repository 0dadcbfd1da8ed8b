package launch

import (
	"time"

	"github.com/hashicorp/go-hclog"
)

// A plugin may log this many lines at each level in each period, so that chatter cannot crowd out an error.
const (
	linesPerPeriod = 500
	logPeriod      = 5 * time.Second
)

// limitedLog passes a plugin's lines to the host's logger, and drops a flood. It is not safe for concurrent use.
type limitedLog struct {
	logger hclog.Logger
	began  time.Time            // the present period
	lines  [hclog.Error + 1]int // in it, by level
}

func (l *limitedLog) log(now time.Time, level hclog.Level, message string, fields ...any) {
	if now.Sub(l.began) >= logPeriod {
		l.endPeriod()
		l.began = now
	}
	switch l.lines[level]++; {
	case l.lines[level] <= linesPerPeriod:
		l.logger.Log(level, message, fields...)
	case l.lines[level] == linesPerPeriod+1:
		l.logger.Log(level, "the plugin prints too much, so lines are being dropped", "limit", linesPerPeriod, "period", logPeriod)
	}
}

// endPeriod says how many lines were dropped.
func (l *limitedLog) endPeriod() {
	for level, lines := range l.lines {
		if lines > linesPerPeriod {
			l.logger.Log(hclog.Level(level), "lines of the plugin's output were dropped", "dropped", lines-linesPerPeriod)
		}
	}
	clear(l.lines[:])
}
