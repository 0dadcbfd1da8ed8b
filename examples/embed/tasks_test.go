package main

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/embedder"
	"github.com/opkit/opkit/examples/internal/modeltest"
)

const (
	tinyReranker   = "--model=../../embedder/testdata/bert-classifier"
	tinyClassifier = "--model=../../embedder/testdata/distilbert-classifier"
	tinyTagger     = "--model=../../embedder/testdata/bert-tagger"
)

type taskResult struct {
	Args       []string
	Embeddings [][]float32
	Scores     []float32
	Classes    []embedder.Class
	Spans      [][]embedder.Span
}

func TestRealTasks(t *testing.T) {
	modeltest.NeedRealModels(t)
	near := func(x, y float32) bool { return math.Abs(float64(x-y)) <= 1e-4 }
	for name, want := range modeltest.ReadJSON[map[string]taskResult](t, "testdata/tasks.json") {
		t.Run(name, func(t *testing.T) {
			got := modeltest.RunJSON[taskResult](t, newApp().Command, want.Args...)
			if want.Embeddings != nil || want.Scores != nil {
				modeltest.CheckNear(t, slices.Concat(append(got.Embeddings, got.Scores)...), slices.Concat(append(want.Embeddings, want.Scores)...), 1e-4)
			}
			if !slices.EqualFunc(got.Classes, want.Classes, func(x, y embedder.Class) bool { return x.Label == y.Label && near(x.Score, y.Score) }) {
				t.Errorf("got %v; want %v", got.Classes, want.Classes)
			}
			if !slices.EqualFunc(got.Spans, want.Spans, func(got, want []embedder.Span) bool {
				return slices.EqualFunc(got, want, func(x, y embedder.Span) bool {
					return x.Label == y.Label && x.Start == y.Start && x.End == y.End && near(x.Score, y.Score)
				})
			}) {
				t.Errorf("got %v; want %v", got.Spans, want.Spans)
			}
		})
	}
}

func TestTheFormOfEachTasksResult(t *testing.T) {
	const class, span = `\{"label":"\w+","score":N\}`, `\{"label":"\w+","score":N,"start":1,"end":4\}`
	for _, c := range []struct {
		args        []string
		input, want string
	}{
		{[]string{tinyReranker, "--json", "--score", "cat", "dog", ""}, "", `\{"scores":\[N,N\]\}`},
		{[]string{tinyReranker, "--json", "--score", "cat", "--lines", "-"}, "a\n\nb\n", `\{"scores":\[N,N,N\]\}`},
		{[]string{tinyReranker, "--json", "--score", "cat", "--lines", "-"}, "", `\{"scores":\[\]\}`},
		{[]string{tinyReranker, "--score", "cat", "\x1bdog"}, "", ` *N  \\x1bdog`},
		{[]string{tinyClassifier, "--json", "--classify", "cat", "dog"}, "", `\{"classes":\[` + class + `,` + class + `\]\}`},
		{[]string{tinyClassifier, "--json", "--classify", "--lines", "-"}, "", `\{"classes":\[\]\}`},
		{[]string{tinyClassifier, "--classify", "cat"}, "", `N  \w+  cat`},
		{[]string{tinyTagger, "--json", "--tag", "", " 東"}, "", `\{"spans":\[\[\],\[` + span + `\]\]\}`},
		{[]string{tinyTagger, "--json", "--tag", "--lines", "-"}, "", `\{"spans":\[\]\}`},
		{[]string{tinyTagger, "--model-file=model.onnx", "--tag", "--lines", "-"}, "\r\n 東", `2:1-4  N  \w+  東`},
		{[]string{tiny, "--json", "--lines", "-"}, "", `\{"embeddings":\[\]\}`},
		{[]string{tiny, "--json", "--ids", "--lines", "-"}, "", `\{"ids":\[\]\}`},
	} {
		a := newApp()
		a.SetIn(strings.NewReader(c.input))
		want := regexp.MustCompile("^" + strings.ReplaceAll(c.want, "N", `-?[\d.]+`) + "\n$")
		if _, stdout, stderr := modeltest.Run(t, a.Command, c.args...); !want.MatchString(stdout) {
			t.Errorf("%q: got %q and %q; want %s", c.args, stdout, stderr, c.want)
		}
	}
}

func TestFailuresOfTasks(t *testing.T) {
	modeltest.CheckFailure(t, newApp().Command, 2, "only one of", tiny, "--tag", "--classify", "cat")
	modeltest.CheckFailure(t, newApp().Command, 2, "a query and at least one text", tinyReranker, "--score", "cat")
	modeltest.CheckFailure(t, newApp().Command, 2, "at least one text", tinyTagger, "--tag")
	modeltest.CheckFailure(t, newApp().Command, 2, "in place of the texts", tiny, "--lines", "-", "cat")
	modeltest.CheckFailure(t, newApp().Command, 1, "no head to tag", tiny, "--tag", "cat")
	modeltest.CheckFailure(t, newApp().Command, 1, "3 labels", tinyClassifier, "--score", "cat", "dog")
	modeltest.CheckFailure(t, newApp().Command, 1, "absent.onnx", tiny, "--model-file", "absent.onnx", "cat")
}
