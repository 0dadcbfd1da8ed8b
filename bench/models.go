package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
)

// modelTurns is how many turns long a whole model's turn is.
const modelTurns = 5

// modelResult is a model, timed.
type modelResult struct {
	model
	times
}

func (r modelResult) speedUp(peers ...string) float64 { return r.fastest(peers...) / r.times[ours] }

// models times warm runs of whole models beside the engines.
func (s *session) models(w io.Writer) error {
	chosen, err := s.chosenModels()
	if err != nil || len(chosen) == 0 {
		return err
	}
	engines := slices.DeleteFunc([]string{onnxRuntime, openVINO, openVINOReduced}, func(name string) bool { return !s.engines.MatchString(name) })
	peers, err := s.startPythons("engines.py", engines...)
	if err != nil {
		return err
	}
	defer peers.close()
	var results []modelResult
	for _, m := range chosen {
		t, err := s.timeModel(m, peers)
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		fmt.Fprintf(os.Stderr, "%-36v %9s %6s\n", m.name, duration(t[ours]), ratio(t[onnxRuntime], t[ours]))
		results = append(results, modelResult{m, t})
	}
	writeModels(w, results)
	if s.describeSoftware(w, peers); s.docs == "" || s.python == "" {
		return nil
	}
	return os.WriteFile(filepath.Join(s.docs, "models.svg"), modelsChart(results), 0o644)
}

func (s *session) timeModel(m model, peers *pythons) (times, error) {
	var f field
	defer f.release()
	l, err := s.load(s.plugin, m)
	if err != nil {
		return nil, err
	}
	f = append(f, contender{name: ours, time: timer(l.run), release: l.release})
	if err := peers.enterModel(&f, m); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(f, func(c contender) bool { return c.name == openVINOReduced }) { // the CPU has the instructions
		h, err := s.openPlugins(opkit.WithPrecision(attr.BFloat16))
		if err != nil {
			return nil, err
		}
		defer h.Close() // which frees the model
		reduced, err := s.load(h, m)
		if err != nil {
			return nil, err
		}
		f = append(f, contender{name: oursReduced, time: timer(reduced.run)})
	}
	runtime.GC() // so that no collection runs in somebody's turn
	longer := *s
	longer.turn *= modelTurns
	return longer.race(f, 0)
}

func writeModels(w io.Writer, results []modelResult) {
	columns := slices.DeleteFunc([]string{ours, onnxRuntime, openVINO, oursReduced, openVINOReduced}, func(name string) bool {
		return !slices.ContainsFunc(results, func(r modelResult) bool { return r.times[name] > 0 })
	})
	header(w, append([]string{"Model", "Speed-up over ONNX Runtime"}, columns...)...)
	for _, r := range results {
		cells := []string{r.name, ratio(r.times[onnxRuntime], r.times[ours])}
		for _, name := range columns {
			cells = append(cells, duration(r.times[name]))
		}
		line(w, cells...)
	}
	fmt.Fprintln(w)
	for _, c := range []class{floatModels, quantisedModels, otherModels} {
		var overOne, overBoth []float64
		for _, r := range results {
			if r.class == c && r.times[onnxRuntime] > 0 {
				overOne, overBoth = append(overOne, r.speedUp(onnxRuntime)), append(overBoth, r.speedUp(onnxRuntime, openVINO))
			}
		}
		if len(overOne) == 0 {
			continue
		}
		fmt.Fprintf(w, "- Geometric mean of %d %s: **%.2f** over ONNX Runtime", len(overOne), c, stat.GeometricMean(overOne, nil))
		if slices.Contains(columns, openVINO) {
			fmt.Fprintf(w, ", and %.2f over the faster of it and OpenVINO in float32", stat.GeometricMean(overBoth, nil))
		}
		fmt.Fprintln(w, ".")
	}
}

func modelsChart(results []modelResult) []byte {
	var bars []bar
	for _, r := range results {
		if r.class != otherModels {
			bars = append(bars, bar{r.name, r.speedUp(onnxRuntime), r.speedUp(openVINO)})
		}
	}
	return chart(onnxRuntime, "over OpenVINO in float32", bars)
}
