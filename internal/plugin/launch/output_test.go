package launch

import (
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/opkit/opkit/internal/format/printable"
)

func TestLoggingResumesAfterAFlood(t *testing.T) {
	var logged strings.Builder
	log, start := limitedLog{logger: hclog.New(&hclog.LoggerOptions{Output: &logged})}, time.Now()
	for period := range time.Duration(3) {
		for range linesPerPeriod + 7 {
			log.log(start.Add(period*logPeriod), hclog.Info, "chatter")
		}
	}
	for text, want := range map[string]int{"chatter": 3 * linesPerPeriod, "being dropped": 3, "dropped=7": 2} {
		if got := strings.Count(logged.String(), text); got != want {
			t.Errorf("%q was logged %d times, want %d", text, got, want)
		}
	}
}

// Whatever a plugin prints, what is logged and kept is plain and bounded, however the pipe cuts it up.
func FuzzOutput(f *testing.F) {
	f.Add("one\r\n\x1b[2J\xff\npanic: x\n1|1|unix|/a|grpc\n"+strings.Repeat("more\n", 50), uint16(7))
	f.Add(`{"@message":"\u001b","@level":"warn","k\u009b":[1,{"a":"\n"}]}`+"\n", uint16(20))
	f.Fuzz(func(t *testing.T, printed string, cut uint16) {
		read := func(pieces ...string) (tail, logged string) {
			var log strings.Builder
			o := newOutput(hclog.New(&hclog.LoggerOptions{Level: hclog.Trace, Output: &log, DisableTime: true}))
			w := o.stdout()
			for _, piece := range pieces {
				_, _ = w.Write([]byte(piece))
			}
			w.flush()
			return o.tail(), log.String()
		}
		tail, logged := read(printed)
		if printable.Text(tail+logged) != tail+logged || len(tail) > 3*tailLines*tailWidth {
			t.Errorf("kept %q, and logged %q", tail, logged)
		}
		at := min(int(cut), len(printed))
		if inPieces, _ := read(printed[:at], printed[at:]); inPieces != tail {
			t.Errorf("kept %q, but %q if cut at %d", tail, inPieces, at)
		}
	})
}
