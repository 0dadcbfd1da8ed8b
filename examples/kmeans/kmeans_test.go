package main

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/examples/internal/tabletest"
)

var points = [][]float64{{0, 0}, {2, 0}, {1, 3}, {20, 20}, {22, 20}, {21, 26}}

func TestCentresMoveToTheMeans(t *testing.T) {
	rt, err := opkit.Open(t.Context(), opkit.WithBackendFolders(), opkit.WithoutAccelerationWarning())
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	s := rt.NewScope(t.Context())
	got := opkit.Read[float64](s, kMeans(s, s.Tensor(points), s.Tensor([][]float64{{0, 0}, {2, 0}, {-99, 0}})))
	if want := []float64{1, 1, 21, 22, -99, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, s.Err(), want)
	}
}

func TestEachRowIsLabelledWithItsCentre(t *testing.T) {
	var out bytes.Buffer
	var got struct {
		Centres struct{ Values [][2]float64 }
		Labels  struct{ Values []int }
	}
	if err := run(t.Context(), tabletest.Save(t, points), 2, 1, &out); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(out.Bytes(), &got); err != nil || len(got.Labels.Values) != len(points) {
		t.Fatalf("got %s, %v", &out, err)
	}
	for row, label := range got.Labels.Values {
		if want := [][2]float64{{1, 1}, {21, 22}}[row/3]; got.Centres.Values[label] != want {
			t.Errorf("row %d has the centre %v; want %v", row, got.Centres.Values[label], want)
		}
	}
}

func TestBadTables(t *testing.T) {
	for says, table := range map[string]any{"k is 2": points[:1], "the shape [2]": points[0], "a NaN": [][]float64{{1}, {math.NaN()}}} {
		if err := run(t.Context(), tabletest.Save(t, table), 2, 1, io.Discard); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v; want an error with %q", err, says)
		}
	}
}
