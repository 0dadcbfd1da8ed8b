package arena

import (
	"math"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"
)

func TestCgroupLimit(t *testing.T) {
	for name, c := range map[string]struct {
		groups string
		files  map[string]string
		want   uint64
	}{
		"no limit":           {"0::/a\n", map[string]string{"a/memory.max": "max\n"}, math.MaxUint64},
		"a parent's limit":   {"0::/a/b\n", map[string]string{"a/b/memory.max": "900\n", "a/memory.max": "500\n"}, 500},
		"throttled sooner":   {"0::/a/b\n", map[string]string{"a/b/memory.max": "900\n", "a/b/memory.high": "max\n", "a/memory.high": "600\n"}, 600},
		"version 1":          {"5:cpu:/x\n4:memory:/a\n0::/\n", map[string]string{"memory/a/memory.limit_in_bytes": "700\n"}, 700},
		"inside a container": {"4:memory:/docker/1f\n", map[string]string{"memory/memory.limit_in_bytes": "300\n"}, 300},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}}
		for file, text := range c.files {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupLimit(root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestDefaultBudgetIsWellInsideTheLimit(t *testing.T) {
	if got, limit := open(t, 0).Stats().Budget, memoryLimit(); got <= 0 || uint64(got) > limit/2 {
		t.Errorf("budget %d under a limit of %d", got, limit)
	}
}

func TestAddressSpaceLimitLowersTheBudget(t *testing.T) {
	var old unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_AS, &old); err != nil {
		t.Fatal(err)
	}
	limit := func(bytes uint64) {
		if err := unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: min(bytes, old.Cur), Max: old.Max}); err != nil {
			t.Fatal(err)
		}
	}
	const wide, room = 1 << 50, 3 << 30
	defer limit(old.Cur)
	if limit(wide); freeAddressSpace() > wide || old.Cur < wide {
		t.Skip("the limit cannot be set, as under qemu-user")
	}
	limit(wide - freeAddressSpace() + room)

	t.Setenv("MALLOC_ARENA_MAX", "1") // in case the test is built with cgo
	a := open(t, math.MaxInt)
	if size, budget := len(a.Region().Bytes()), a.Stats().Budget; size >= room/2 || budget < room/4 || budget >= size {
		t.Errorf("mapped %d bytes for a budget of %d, with room for %d", size, budget, uint64(room))
	}
}

func TestThreadsOfTheCLibraryAreLeftRoom(t *testing.T) {
	for heaps, want := range map[uint64]uint64{1: 80 * mib, 8: 272 * mib, 512: 720 * mib} {
		if got := threadCost(5, 15, 8*mib, heaps); got != want {
			t.Errorf("with %d heaps, ten more threads take %d MiB, want %d", heaps, got/mib, want/mib)
		}
	}
	if got := threadCost(20, 15, 8*mib, 512); got != 0 {
		t.Errorf("no more threads take %d bytes", got)
	}
	for _, c := range []struct{ free, reserve, want uint64 }{
		{1000, 0, 400}, {1000, 720, 140}, {1000, 5000, 100}, {50, 720, 16},
	} {
		if got := uint64(regionSize(1024*mib, c.free*mib, c.reserve*mib)) / mib; got != c.want {
			t.Errorf("%+v: the region has %d MiB", c, got)
		}
	}
}
