package main

import (
	"io"
	"strings"
	"testing"

	"github.com/opkit/opkit/examples/internal/tabletest"
)

func TestCovarianceIsNumPys(t *testing.T) {
	table := [][]float64{{5.1, 3.5, 0.1, 1.4}, {4.9, 3, 0.1, 1.4}, {7, 3.2, 0.1, 4.7}, {6.4, 3.2, 0.1, 4.5}, {6.3, 3.3, 0.1, 6}, {5.8, 2.7, 0.1, 5.1}}
	const want = `[[ 1.2000  0.0596  0.0000  0.9669]
 [ 0.0596  1.2000  0.0000 -0.2919]
 [ 0.0000  0.0000  0.0000  0.0000]
 [ 0.9669 -0.2919  0.0000  1.2000]]
`
	var got strings.Builder
	if err := run(t.Context(), tabletest.Save(t, table), &got); err != nil || got.String() != want {
		t.Errorf("got\n%s%v; want\n%s", &got, err, want)
	}
}

func TestBadTables(t *testing.T) {
	for path, says := range map[string]string{
		tabletest.Save(t, []int{1, 2}):     "[2]; want a table",
		tabletest.Save(t, [][]int{{1, 2}}): "two rows or more",
		"missing.npy":                      "open missing.npy",
	} {
		if err := run(t.Context(), path, io.Discard); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v; want an error with %q", err, says)
		}
	}
}
