// Bench times opkit through its public API, beside other libraries. It needs
// Linux, and the plugins that make build writes.
//
//	go run . [flags] [report]...
//
// With no report named, it runs those that docs/performance.md publishes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// session holds the settings, and the two Runtimes that most reports compare.
type session struct {
	ctx                   context.Context
	python, plugins, docs string
	only                  *regexp.Regexp
	threads, rounds       int
	turn                  time.Duration
	plugin, linked        host
	held                  host // for the table, where the CPU has AVX-512: the plugin without it
}

// report is one experiment. It writes Markdown.
type report struct {
	name     string
	standard bool
	run      func(*session, io.Writer) error
}

func reports() []report {
	return []report{
		{"table", true, (*session).table},
		{"float64", true, (*session).wide},
		{"growth", true, (*session).growth},
		{"callers", true, (*session).callers},
		{"crowded", true, (*session).crowded},
		{"footprint", true, (*session).footprint},
		{"generic", true, (*session).generic},
		{"latency", false, (*session).latency},
		{"sweep", false, (*session).sweep},
		{"crossover", false, (*session).crossover},
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	s := &session{ctx: ctx, threads: runtime.GOMAXPROCS(0), only: new(regexp.Regexp)}
	flag.StringVar(&s.python, "python", "", "a Python that has the peers; without it, they are left out")
	flag.StringVar(&s.plugins, "plugins", "../bin", "the `folder` of the plugins")
	flag.StringVar(&s.docs, "docs", "", "the `folder` whose performance.md and chart to update")
	flag.TextVar(s.only, "rows", regexp.MustCompile(""), "time only the rows that match this `regexp`, and update no docs")
	flag.IntVar(&s.rounds, "rounds", 9, "how often the contenders take turns")
	flag.DurationVar(&s.turn, "turn", 30*time.Millisecond, "the length of a turn")
	flag.Parse()
	err := s.run(flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (s *session) run(names []string) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	if s.rounds < 1 || s.turn <= 0 {
		return errors.New("-rounds and -turn must be positive")
	}
	if s.only.String() != "" {
		s.docs = ""
	}
	if s.plugin, err = s.openPlugins(); err != nil {
		return err
	}
	defer s.plugin.Close()
	if s.linked, err = s.openLinked(); err != nil {
		return err
	}
	defer s.linked.Close()

	for _, r := range chosen {
		var text strings.Builder
		if err := r.run(s, &text); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		fmt.Println(text.String())
		if s.docs != "" && r.standard {
			if err := publish(s.docs, r.name, text.String()); err != nil {
				return err
			}
		}
	}
	return nil
}

func choose(names []string) ([]report, error) {
	var chosen []report
	var known []string
	for _, r := range reports() {
		known = append(known, r.name)
		if slices.Contains(names, r.name) || len(names) == 0 && r.standard {
			chosen = append(chosen, r)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no report %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}
