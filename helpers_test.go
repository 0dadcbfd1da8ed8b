package opkit_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
)

// open returns a Runtime with no plugins, which is closed with the test.
func open(t testing.TB, options ...opkit.Option) *opkit.Runtime {
	t.Helper()
	t.Setenv("OPKIT_BACKEND_PATH", "")
	rt, err := opkit.Open(t.Context(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := rt.Close(); err != nil {
			t.Error(err)
		}
	})
	return rt
}

func tensorOf[T attr.Element](t testing.TB, rt *opkit.Runtime, values []T, dims ...int) *opkit.Tensor {
	t.Helper()
	x, err := opkit.FromSlice(rt, values, dims...)
	if err != nil {
		t.Fatal(err)
	}
	return x
}

func floats(t testing.TB, rt *opkit.Runtime, values []float32, dims ...int) *opkit.Tensor {
	t.Helper()
	return tensorOf(t, rt, values, dims...)
}

// must panics on an error, so that a call with two results can be nested.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantValues[T attr.Element](t testing.TB, x *opkit.Tensor, want ...T) {
	t.Helper()
	if got, err := opkit.Values[T](x); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

// wantError checks that err matches target, and mentions each of the words.
func wantError(t testing.TB, err, target error, words ...string) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("got the error %v; want one that matches %q", err, target)
		return
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error %q does not mention %q", err, word)
		}
	}
}
