package parity

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/meta"
)

var (
	casesFile = flag.String("cases", "testdata/paddle.jsonl", "what the oracle recorded")
	folder    = flag.String("backends", "", "a folder of built backends, to use instead of the linked ones")
)

// open returns a Runtime and the names of its backends.
func open(t *testing.T) (*opkit.Runtime, []string) {
	t.Helper()
	options := []opkit.Option{opkit.WithBackendFolders(), opkit.WithBackend(native.New())}
	if *folder != "" {
		options = []opkit.Option{opkit.WithBackendFolders(*folder), opkit.WithAcceleration()}
	}
	rt, err := opkit.Open(t.Context(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { rt.Close() })
	names := map[string]bool{}
	for _, key := range rt.Kernels() {
		names[key.Backend] = true
	}
	return rt, slices.Sorted(maps.Keys(names))
}

func TestAgreesWithPaddle(t *testing.T) {
	rt, backends := open(t)
	records, ran, refused := readRecords(t), map[string]int{}, 0
	for _, op := range meta.Ops() {
		if op.Random {
			continue
		}
		t.Run(op.Name, func(t *testing.T) {
			computed := 0
			for _, r := range records {
				if r.Op != op.Name {
					continue
				}
				if len(r.Want) == 0 {
					refused++
				} else {
					computed++
				}
				for _, backend := range backends {
					switch err := repeat(t, rt, op, r, backend); {
					case errors.Is(err, opkit.ErrNotFound) && backend != "builtin":
					case err != nil:
						t.Errorf("%v --backend %s\n%v", r, backend, err)
					default:
						ran[backend]++
					}
				}
			}
			switch {
			case computed > 0:
			case op.Since == 0:
				t.Error("no result of Paddle's is recorded for a released op")
			default:
				t.Skip("no result of Paddle's is recorded")
			}
		})
	}
	t.Logf("%d calls, %d of them refused; agreed on each backend: %v", len(records), refused, ran)
}

// repeat makes a recorded call on one backend, and says how the outcome differs.
func repeat(t *testing.T, rt *opkit.Runtime, op *meta.Op, r *recorded, backend string) error {
	c := prepare(t, rt, op, r)
	outputs, err := rt.Run(t.Context(), op.Name, append(c.args, opkit.Pin(backend))...)
	failure, ranKernel := errors.AsType[*opkit.KernelError](err)
	switch refused := errors.Is(err, opkit.ErrInvalid) || ranKernel && !failure.Panicked; {
	case refused && len(r.Want) == 0:
		return nil
	case err != nil:
		return err
	case len(r.Want) == 0:
		return fmt.Errorf("the call ran; want it refused: %s", r.Note)
	}
	return c.check(outputs)
}

func TestEveryDifferenceIsDocumentedAndChecked(t *testing.T) {
	page, err := os.ReadFile("../../../docs/paddle.md")
	if err != nil {
		t.Fatal(err)
	}
	documented, checked := map[string]bool{}, map[string]bool{}
	for _, row := range regexp.MustCompile(`(?m)^\| \*\*(.+?)\*\*`).FindAllSubmatch(page, -1) {
		documented[string(row[1])] = true
	}
	for _, r := range readRecords(t) {
		if r.Difference != "" {
			checked[r.Difference] = true
		}
	}
	if len(checked) == 0 || !maps.Equal(documented, checked) {
		t.Errorf("the page lists %q, but the oracle has %q", slices.Sorted(maps.Keys(documented)), slices.Sorted(maps.Keys(checked)))
	}
}
