package launch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/opkit/opkit/internal/format/printable"
)

const (
	maxLine     = 4 << 10 // bytes read of one line; the rest is dropped
	maxPreamble = 200     // lines that a plugin may print before its handshake
	tailLines   = 20      // lines kept of the latest output, and of the start of a crash report
	tailWidth   = 200     // bytes kept of each
)

// output logs what a plugin prints, picks out its handshake, and remembers the end.
type output struct {
	handshake chan string // gets one line, empty if the plugin prints on and on without a handshake

	logging sync.Mutex // apart from mu, so that a slow logger does not hold up tail
	log     limitedLog

	mu      sync.Mutex
	before  []string // what led up to the crash
	crash   []string // a Go crash names its cause first, then dumps every goroutine
	latest  []string
	skipped bool // whether lines are missing before latest
}

func newOutput(logger hclog.Logger) *output {
	return &output{log: limitedLog{logger: logger}, handshake: make(chan string, 1)}
}

// stream returns a writer for one source of output.
func (o *output) stream() *lineWriter { return &lineWriter{emit: o.record} }

// stdout returns a writer for the source that carries the handshake.
func (o *output) stdout() *lineWriter {
	patience := maxPreamble
	return &lineWriter{emit: func(line string) {
		if patience > 0 && handshakeLine.MatchString(line) {
			patience = 0
			o.handshake <- strings.TrimSpace(line)
			return
		}
		o.record(line)
		if patience--; patience == 0 {
			o.handshake <- ""
		}
	}}
}

func (o *output) record(line string) {
	level, message, fields := parseLog(line)
	o.logging.Lock()
	o.log.log(time.Now(), level, message, fields...)
	o.logging.Unlock()
	for i := 0; i < len(fields); i += 2 {
		message += fmt.Sprintf(" %s=%s", fields[i], fields[i+1])
	}
	message = printable.Line(message, tailWidth)

	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case startsCrash(line) && (len(o.crash) == 0 || len(o.crash) == tailLines):
		o.before = o.latest[max(0, len(o.latest)-tailLines/4):]
		o.crash, o.latest, o.skipped = []string{message}, nil, false
	case len(o.crash) > 0 && len(o.crash) < tailLines:
		o.crash = append(o.crash, message)
	case len(o.latest) < tailLines:
		o.latest = append(o.latest, message)
	default:
		o.latest, o.skipped = append(o.latest[1:], message), true
	}
}

// end is called when the plugin has printed its last.
func (o *output) end() {
	o.logging.Lock()
	defer o.logging.Unlock()
	o.log.endPeriod()
}

func (o *output) tail() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	var gap []string
	if o.skipped {
		gap = []string{"..."}
	}
	return strings.Join(slices.Concat(o.before, o.crash, gap, o.latest), "\n")
}

func startsCrash(line string) bool {
	return slices.ContainsFunc([]string{"panic: ", "fatal error: ", "SIGSEGV: ", "SIGILL: ", "SIGBUS: ", "SIGABRT: ", "SIGQUIT: "},
		func(prefix string) bool { return strings.HasPrefix(line, prefix) })
}

// parseLog reads a line in hclog's JSON form. Any other line is a message in itself. All results are printable.
func parseLog(line string) (level hclog.Level, message string, fields []any) {
	var entry map[string]any
	if strings.HasPrefix(line, "{") {
		_ = json.Unmarshal([]byte(line), &entry) // entry stays nil
	}
	message, structured := entry["@message"].(string)
	if !structured {
		level = hclog.Info
		if startsCrash(line) {
			level = hclog.Error
		}
		return level, printable.Line(line, maxLine), nil
	}
	name, _ := entry["@level"].(string)
	if level = hclog.LevelFromString(name); level < hclog.Trace || level > hclog.Error {
		level = hclog.Info
	}
	for _, key := range slices.Sorted(maps.Keys(entry)) {
		if !strings.HasPrefix(key, "@") {
			fields = append(fields, printable.Line(key, maxLine), printable.Line(fmt.Sprint(entry[key]), maxLine))
		}
	}
	return level, printable.Line(message, maxLine), fields
}

// lineWriter cuts a stream into lines of bounded length.
type lineWriter struct {
	emit    func(string)
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		w.partial = append(w.partial, piece[:min(len(piece), maxLine-len(w.partial))]...)
		if piece[len(piece)-1] == '\n' {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if line := bytes.TrimRight(w.partial, "\r\n"); len(line) > 0 {
		w.emit(string(line))
	}
	w.partial = w.partial[:0]
}
