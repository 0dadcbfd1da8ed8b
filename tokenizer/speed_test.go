//go:build unix

package tokenizer_test

import (
	"path"
	"strings"
	"syscall"
	"testing"
	"time"
)

func processorTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// Both sides encode one text at a time. The rates are of processor time, garbage collection included.
func BenchmarkAgainstTheReference(b *testing.B) {
	for model := range strings.SplitSeq(*models, ",") {
		var corpora []*line
		eachLine(b, script(b, "real_models.py", model, "--speed"), func(l *line) { corpora = append(corpora, l) })
		tok := corpora[0].load(b)
		for _, corpus := range corpora {
			b.Run(path.Base(model)+"/"+corpus.Name, func(b *testing.B) {
				megabytes, start := float64(len(strings.Join(corpus.Texts, "")))/1e6, processorTime()
				for b.Loop() {
					for _, text := range corpus.Texts {
						must(tok.Encode(b.Context(), text))
					}
				}
				b.ReportMetric(megabytes*float64(b.N)/(processorTime()-start).Seconds(), "MB/s")
				b.ReportMetric(megabytes/corpus.Seconds, "reference-MB/s")
			})
		}
	}
}
