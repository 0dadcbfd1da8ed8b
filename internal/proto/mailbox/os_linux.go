package mailbox

import (
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Supported says whether this system has mailboxes.
const Supported = true

const (
	opFutexWait = 0
	opFutexWake = 1
)

// futexWait sleeps while word holds value, for at most timeout unless that is 0. It may return early.
func futexWait(word *atomic.Uint32, value uint32, timeout time.Duration) {
	var limit *unix.Timespec
	if timeout > 0 {
		limit = new(unix.NsecToTimespec(int64(timeout)))
	}
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), opFutexWait, uintptr(value), uintptr(unsafe.Pointer(limit)), 0, 0)
}

// futexWaitUnseen is futexWait for a thread that Go's scheduler goes on taking for a running one. The signal
// that would preempt it ends the wait.
func futexWaitUnseen(word *atomic.Uint32, value uint32, timeout time.Duration) {
	limit := unix.NsecToTimespec(int64(timeout))
	_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), opFutexWait, uintptr(value), uintptr(unsafe.Pointer(&limit)), 0, 0)
}

func futexWake(word *atomic.Uint32) {
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), opFutexWake, 1)
}

func currentCore() int32 {
	var core int32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0)
	return core
}

func allowedCores() (cores []int32) {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return nil
	}
	for core, count := 0, set.Count(); len(cores) < count; core++ {
		if set.IsSet(core) {
			cores = append(cores, int32(core))
		}
	}
	return cores
}

// pin ties the calling thread to cores, and reports whether it could.
func pin(cores ...int32) bool {
	var set unix.CPUSet
	for _, core := range cores {
		set.Set(int(core))
	}
	return unix.SchedSetaffinity(0, &set) == nil
}
