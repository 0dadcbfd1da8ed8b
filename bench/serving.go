package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/opkit/opkit"
)

// duel is one model in opkit and in ONNX Runtime.
type duel struct {
	*session
	model model
	ours  *loaded
	peer  *python
	w     io.Writer
}

// serving times models as a service uses them.
func (s *session) serving(w io.Writer) error {
	if s.python == "" {
		return errors.New("it needs -python")
	}
	peers, err := s.startPythons("engines.py", onnxRuntime)
	if err != nil {
		return err
	}
	defer peers.close()
	header(w, "Work", "Speed-up", ours, onnxRuntime)
	for _, work := range []struct {
		name, model string
		run         func(duel) error
	}{
		{"lengths", "minilm", duel.lengths},
		{"decoding", "distilgpt2", duel.decoding},
		{"callers", "minilm", duel.callers},
	} {
		if !s.only.MatchString(work.name) {
			continue
		}
		d := duel{session: s, model: s.model(work.model), peer: peers.all[0], w: w}
		if d.ours, err = s.load(s.plugin, d.model); err != nil {
			return err
		}
		var f field
		if err = peers.enterModel(&f, d.model); err == nil {
			err = work.run(d)
		}
		d.ours.release()
		if f.release(); err != nil {
			return fmt.Errorf("%s: %w", work.name, err)
		}
	}
	return nil
}

func (d duel) line(work string, ours, theirs float64) {
	line(d.w, work, ratio(theirs, ours), duration(ours), duration(theirs))
}

// once is a contender whose turn is one measurement, however long.
func once(name string, measure func() (float64, error)) contender {
	return contender{name: name, time: func(_, _ time.Duration) (float64, error) { return measure() }}
}

func elapsed(work func() error) (float64, error) {
	start := time.Now()
	err := work()
	return float64(time.Since(start)), err
}

// lengths times runs on a number of tokens that the Program has not seen before.
func (d duel) lengths() error {
	const warm = "warm"
	practised, err := d.load(d.plugin, d.model)
	if err != nil {
		return err
	}
	defer practised.release()
	longest := d.ours.inputs["input_ids"].Len()
	// Each contender meets the same lengths in the same round, and in no other.
	byRound := func(name string, measure func(lengths []int) (float64, error)) contender {
		shortest := longest / 8
		return once(name, func() (float64, error) {
			lengths := []int{shortest}
			for n := shortest + d.rounds; n < longest; n += d.rounds {
				lengths = append(lengths, n)
			}
			shortest++
			return measure(lengths)
		})
	}
	t, err := d.race(field{
		byRound(ours, d.ours.meanOverLengths),
		byRound(warm, func(lengths []int) (float64, error) {
			if _, err := practised.meanOverLengths(lengths); err != nil {
				return 0, err
			}
			return practised.meanOverLengths(lengths)
		}),
		byRound(onnxRuntime, func(lengths []int) (ns float64, err error) {
			err = d.peer.ask(map[string]any{"do": "lengths", "lengths": lengths}, &ns)
			return ns, err
		}),
	}, 0)
	if err != nil {
		return err
	}
	d.line("MiniLM, a new length on every run ("+ratio(t[ours], t[warm])+" times a warm run)", t[ours], t[onnxRuntime])
	return nil
}

// meanOverLengths times a run on the first tokens of the inputs.
func (l *loaded) meanOverLengths(lengths []int) (mean float64, _ error) {
	for _, n := range lengths {
		var args []opkit.Arg
		for name, whole := range l.inputs {
			values, err := opkit.Values[int64](whole)
			if err != nil {
				return 0, err
			}
			part, err := opkit.FromSlice(l.rt, values[:n], 1, n)
			if err != nil {
				return 0, err
			}
			defer part.Release()
			args = append(args, opkit.Input(name, part))
		}
		ns, err := elapsed(func() error { return l.runOn(args) })
		if err != nil {
			return 0, err
		}
		mean += ns / float64(len(lengths))
	}
	return mean, nil
}

func (d duel) decoding() error {
	const count = 128
	prompt := []int64{464, 2068, 7586, 21831} // "The quick brown fox"
	var got, want []int64
	t, err := d.race(field{
		once(ours, func() (float64, error) {
			return elapsed(func() (err error) {
				got, err = d.ours.decode(prompt, count)
				return err
			})
		}),
		once(onnxRuntime, func() (float64, error) {
			return elapsed(func() error {
				return d.peer.ask(map[string]any{"do": "decode", "prompt": prompt, "count": count}, &want)
			})
		}),
	}, 0)
	if err != nil {
		return err
	} else if !slices.Equal(got, want) {
		return fmt.Errorf("the tokens are %v, and ONNX Runtime's are %v", got, want)
	}
	d.line(fmt.Sprintf("DistilGPT-2, for each of %d tokens", count), t[ours]/count, t[onnxRuntime]/count)
	return nil
}

// callers keeps up each load for long enough that the last of many callers is served a few times.
func (d duel) callers() error {
	limit := loadTime * modelTurns * d.turn
	for _, callers := range []int{1, 8, 64} {
		var ourTails, theirTails []float64
		t, err := d.race(field{
			once(ours, func() (float64, error) {
				served, err := serveFor(limit, callers, d.ours.run)
				ourTails = append(ourTails, served.p99)
				return served.perCall, err
			}),
			once(onnxRuntime, func() (float64, error) {
				var served [2]float64
				err := d.peer.ask(map[string]any{"do": "serve", "callers": callers, "seconds": limit.Seconds()}, &served)
				theirTails = append(theirTails, served[1])
				return served[0], err
			}),
		}, 0)
		if err != nil {
			return err
		}
		work := fmt.Sprintf("MiniLM, callers: %d, ", callers)
		d.line(work+"time between results", t[ours], t[onnxRuntime])
		d.line(work+"99th percentile", median(ourTails), median(theirTails))
	}
	return nil
}
