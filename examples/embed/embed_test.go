package main

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/opkit/opkit/examples/internal/modeltest"
)

const tiny = "--model=../../embedder/testdata/bert"

type result struct {
	Texts      []string
	IDs        [][]int32
	Embeddings [][]float32
	Matches    []line
	Median     float64 `json:"median_ns"`
}

func embed(t *testing.T, input string, args ...string) result {
	t.Helper()
	a := newApp()
	a.SetIn(strings.NewReader(input))
	return modeltest.RunJSON[result](t, a.Command, args...)
}

func TestRealMiniLM(t *testing.T) {
	modeltest.NeedRealModels(t)
	want := modeltest.ReadJSON[result](t, "testdata/minilm.json")
	if got := embed(t, "", append([]string{"--ids"}, want.Texts...)...); !slices.EqualFunc(got.IDs, want.IDs, slices.Equal) {
		t.Errorf("got the ids %v; want %v", got.IDs, want.IDs)
	}
	modeltest.CheckNear(t, slices.Concat(embed(t, "", want.Texts...).Embeddings...), slices.Concat(want.Embeddings...), 1e-4)

	ranked := embed(t, "Stocks fell sharply.\nA kitten is napping.\nPreheat the oven.\n", "--rank", "-", "sleeping cat")
	if ranked.Matches[0].Number != 2 {
		t.Errorf("got %v; want the kitten first", ranked.Matches)
	}
}

func TestRankReadsFilesAsTheyAreSaved(t *testing.T) {
	const text = "the dog\n\ncafé <b>\n  \nthe cat\n"
	want := embed(t, text, tiny, "--rank", "-", "The CAT").Matches
	if len(want) != 3 || want[0].Number != 5 || want[0].Score < 0.99999 || want[1].Score < want[2].Score {
		t.Fatalf("got %v", want)
	}
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{windows, "\uFEFF" + text, strings.TrimSpace(text), strings.ReplaceAll(text, "\n", "\r"), little, big} {
		if got := embed(t, saved, tiny, "--rank", "-", "The CAT").Matches; !slices.Equal(got, want) {
			t.Errorf("%q: got %v; want %v", saved, got, want)
		}
	}
	if got := embed(t, text, tiny, "--rank", "-", "--top", "1", "The CAT").Matches; !slices.Equal(got, want[:1]) {
		t.Errorf("--top 1: got %v", got)
	}
	for _, saved := range []string{"ok\ncaf\xe9\n", "ok\nc\x00a\x00t\x00"} {
		a := newApp()
		a.SetIn(strings.NewReader(saved))
		modeltest.CheckFailure(t, a.Command, 1, "line 2", tiny, "--rank", "-", "cat")
	}
}

func TestRankKeepsEscapesFromTheTerminal(t *testing.T) {
	a := newApp()
	a.SetIn(strings.NewReader("\x1b[2Jc\u200dat\n"))
	if _, stdout, _ := modeltest.Run(t, a.Command, tiny, "--rank", "-", "cat"); !strings.HasSuffix(stdout, "1: \\x1b[2Jc\u200dat\n") {
		t.Errorf("got %q", stdout)
	}
}

func TestModes(t *testing.T) {
	if got := embed(t, "", tiny, "a", "").Embeddings; len(got) != 2 || len(got[1]) != 24 {
		t.Errorf("got %v; want 2 vectors of 24", got)
	}
	if _, got, _ := modeltest.Run(t, newApp().Command, tiny, "--ids", "The cat", ""); got != "2 5 6 3\n2 3\n" {
		t.Errorf("--ids: got %q", got)
	}
	if got := embed(t, "", tiny, "--bench", "--batch", "2", "--tokens", "5", "--duration", "1ms"); got.Median <= 0 {
		t.Errorf("--bench: got %+v", got)
	}
}

func TestFailures(t *testing.T) {
	modeltest.CheckFailure(t, newApp().Command, 2, "at least one text", tiny)
	modeltest.CheckFailure(t, newApp().Command, 2, "unknown flag", "--nope")
	modeltest.CheckFailure(t, newApp().Command, 2, "one query", tiny, "--rank", "-", "two", "words")
	modeltest.CheckFailure(t, newApp().Command, 2, "--batch", tiny, "--bench", "--batch", "0")
	modeltest.CheckFailure(t, newApp().Command, 1, "at most 32", tiny, "--bench", "--tokens", "33")
	modeltest.CheckFailure(t, newApp().Command, 1, "absent.txt", tiny, "--rank", "absent.txt", "cat")
	modeltest.CheckFailure(t, newApp().Command, 1, "neither a folder", "--model", "./absent", "cat")
}
