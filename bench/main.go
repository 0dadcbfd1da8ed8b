// Bench times opkit through its public API, beside other libraries. It needs
// Linux, and the plugins that make build writes.
//
//	go run . [flags] [report]...
//
// With no report named, it runs those that the manual publishes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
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
	zoo                   string
	only, engines         *regexp.Regexp
	threads, rounds       int
	turn                  time.Duration
	plugin, linked        host
	held                  host // for the table, where the CPU has AVX-512: the plugin without it
}

// report is one experiment. It writes Markdown.
type report struct {
	name string
	page string // of the manual, if it is published
	run  func(*session, io.Writer) error
}

func reports() []report {
	return []report{
		{"table", "performance.md", (*session).table},
		{"products", "performance.md", (*session).products},
		{"float64", "", (*session).wide},
		{"growth", "", (*session).growth},
		{"callers", "performance.md", (*session).callers},
		{"crowded", "performance.md", (*session).crowded},
		{"footprint", "performance.md", (*session).footprint},
		{"generic", "", (*session).generic},
		{"models", "models.md", (*session).models},
		{"serving", "models.md", (*session).serving},
		{"loading", "models.md", (*session).loading},
		{"paddle", "paddle.md", (*session).paddlePrograms},
		{"latency", "", (*session).latency},
		{"dtypes", "", (*session).dtypes},
		{"sweep", "", (*session).sweep},
		{"crossover", "", (*session).crossover},
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	s := &session{ctx: ctx, threads: runtime.GOMAXPROCS(0), only: new(regexp.Regexp), engines: new(regexp.Regexp)}
	flag.StringVar(&s.python, "python", "", "a Python that has the peers; without it, they are left out")
	flag.StringVar(&s.plugins, "plugins", "../bin", "the `folder` of the plugins")
	flag.StringVar(&s.docs, "docs", "", "the `folder` whose pages and charts to update")
	flag.StringVar(&s.zoo, "models", "../.models", "the `folder` of the models that make conformance fetches")
	flag.TextVar(s.only, "rows", regexp.MustCompile(""), "time only the rows that match this `regexp`, and update no docs")
	flag.TextVar(s.engines, "engines", regexp.MustCompile(""), "time models only beside the engines that match this `regexp`")
	flag.IntVar(&s.rounds, "rounds", 9, "how often the contenders take turns")
	flag.DurationVar(&s.turn, "turn", 30*time.Millisecond, "the length of a turn; whole models get five times that")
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
		if s.docs != "" && r.page != "" {
			if err := publish(filepath.Join(s.docs, r.page), r.name, text.String()); err != nil {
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
		if slices.Contains(names, r.name) || len(names) == 0 && r.page != "" {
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
