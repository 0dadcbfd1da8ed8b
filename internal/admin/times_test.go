package admin

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallsAreTimedOnlyWhileClientsAsk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var watches []context.Context
		timer := Timer{Watch: func(ctx context.Context) { watches = append(watches, ctx) }}
		after := func(lease, wait time.Duration, started int, watching bool) {
			t.Helper()
			if _, err := timer.Read(t.Context(), lease); err != nil {
				t.Fatal(err)
			}
			time.Sleep(wait)
			if len(watches) != started || (watches[started-1].Err() == nil) != watching {
				t.Fatalf("the watches are %v; want %d, with the last live: %v", watches, started, watching)
			}
		}
		after(3*time.Second, 2*time.Second, 1, true)
		after(9*time.Second, 2*time.Second, 1, true)
		after(time.Second, 2*time.Second, 1, true) // a short lease does not end a longer one
		after(time.Second, time.Minute, 1, false)
		after(time.Second, 0, 2, true)

		timer.Add("avx2", "add", 2)
		timer.Add("avx2", "add", 3)
		if got, _ := timer.Read(t.Context(), 0); !slices.Equal(got, []Time{{"avx2", "add", 2, 5}}) {
			t.Errorf("the sums are %v", got)
		}
		if _, err := timer.Read(t.Context(), time.Hour); err == nil {
			t.Error("a lease of an hour was granted")
		}
	})
}

func TestOnlyTheLatestItemsAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		items := make(chan int)
		latest := Recent(items)
		for i := range maxRecent + 5 {
			items <- i
		}
		close(items)
		synctest.Wait()
		if got := latest(); len(got) != maxRecent || got[0] != 5 || !slices.IsSorted(got) {
			t.Errorf("it kept %v", got)
		}
	})
}
