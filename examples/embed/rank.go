package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/opkit/opkit/embedder"
	"github.com/opkit/opkit/examples/internal/modelcli"
)

// linesAtOnce bounds the embeddings that are held, whatever the size of the file.
const linesAtOnce = 8192

type line struct {
	Number int     `json:"line"`
	Score  float32 `json:"score"`
	Text   string  `json:"text"`
}

// readLines leaves out blank lines.
func (a *app) readLines() ([]line, error) {
	all, err := a.ReadLines(a.rank)
	if err != nil {
		return nil, err
	}
	lines := []line{}
	for i, text := range all {
		if text = strings.TrimSpace(text); text != "" {
			lines = append(lines, line{Number: i + 1, Text: text})
		}
	}
	if len(lines) == 0 {
		a.PrintErrf("embed: %s has no text to rank\n", a.rank)
	}
	return lines, nil
}

func (a *app) rankLines(ctx context.Context, model *embedder.Model, query string, lines []line) error {
	for part := range slices.Chunk(lines, linesAtOnce) {
		texts := []string{query}
		for _, l := range part {
			texts = append(texts, l.Text)
		}
		vectors, err := model.Encode(ctx, texts)
		if err != nil {
			return err
		}
		for i := range part {
			part[i].Score = cosine(vectors[0], vectors[i+1])
		}
	}
	slices.SortStableFunc(lines, func(x, y line) int { return cmp.Compare(y.Score, x.Score) })
	if a.top > 0 {
		lines = lines[:min(a.top, len(lines))]
	}
	if a.JSON {
		return a.PrintJSON(map[string]any{"matches": lines})
	}
	var text strings.Builder
	for _, l := range lines {
		fmt.Fprintf(&text, "%6.3f  %d: %s\n", l.Score, l.Number, modelcli.Printable(l.Text))
	}
	return a.PrintText(text.String())
}

func cosine(x, y []float32) float32 {
	var xy, xx, yy float64
	for i := range x {
		a, b := float64(x[i]), float64(y[i])
		xy, xx, yy = xy+a*b, xx+a*a, yy+b*b
	}
	return float32(xy / max(math.Sqrt(xx*yy), math.SmallestNonzeroFloat64))
}
