package shm

import (
	"bytes"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestMapSharesMemoryAndOutlivesTheCreator(t *testing.T) {
	host := mustCreate(t, 2*HugePage)
	fd, err := unix.Dup(int(host.File().Fd()))
	if err != nil {
		t.Fatal(err)
	}
	plugin, err := Map(os.NewFile(uintptr(fd), "inherited"))
	if err != nil {
		t.Fatal(err)
	}
	defer plugin.Close()
	for _, r := range []*Region{host, plugin} {
		if p := uintptr(unsafe.Pointer(&r.Bytes()[0])); p%HugePage != 0 {
			t.Errorf("mapped at %#x, want a multiple of 2 MiB", p)
		}
	}
	if flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); flags&unix.FD_CLOEXEC == 0 {
		t.Error("the plugin's children would inherit the file")
	}
	copy(host.Bytes()[HugePage:], "shared")
	host.Close()
	if got := string(plugin.Bytes()[HugePage:][:6]); got != "shared" {
		t.Errorf("the plugin reads %q", got)
	}
}

func TestMapRefusesWhatIsNotMemory(t *testing.T) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	for _, f := range []*os.File{nil, null} {
		if _, err := Map(f); err == nil {
			t.Errorf("Map(%v) succeeded", f)
		}
	}
}

func TestFileCannotBeTruncated(t *testing.T) {
	if err := mustCreate(t, HugePage).File().Truncate(0); err == nil {
		t.Error("Truncate succeeded")
	}
}

func TestDiscardFreesOnlyItsRange(t *testing.T) {
	shared := mustCreate(t, 3*HugePage)
	unshared, err := mapAligned(nil, 3*HugePage)
	if err != nil {
		t.Fatal(err)
	}
	defer unshared.Close()
	want := bytes.Repeat([]byte{7}, 3*HugePage)
	for _, r := range []*Region{shared, unshared} {
		if err := r.Prepare(0, 3*HugePage); err != nil {
			t.Fatal(err)
		}
		copy(r.Bytes(), want)
		if err := r.Discard(HugePage, HugePage); err != nil {
			t.Fatal(err)
		}
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(shared.File().Fd()), &stat); err != nil || stat.Blocks*512 != 2*HugePage {
		t.Errorf("the file holds %d bytes (%v), want %d", stat.Blocks*512, err, 2*HugePage)
	}
	clear(want[HugePage : 2*HugePage])
	for _, r := range []*Region{shared, unshared} {
		if !bytes.Equal(r.Bytes(), want) {
			t.Errorf("with file %v, Discard did not zero exactly its range", r.File())
		}
	}
}
