package supervise

import (
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A shortage is known by its words, since they are all that is left of an error that has come through gRPC, or from a
// process that could not get going.
var (
	noThreadWords = []string{"failed to create new os thread", "pthread_create failed", "can't start new thread", "cannot fork"}
	shortageWords = slices.Concat(noThreadWords, []string{"runtime: out of memory", "runtime: cannot allocate memory"}, shortageErrors())
)

func shortageErrors() (words []string) {
	codes := []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EAGAIN, syscall.ENOBUFS, syscall.ENOSPC, syscall.EDQUOT}
	if runtime.GOOS == "windows" {
		const tooManyFiles, noMemory, diskFull, noResources, commitLimit, tooManySockets, noBuffers = 4, 8, 112, 1450, 1455, 10024, 10055
		codes = []syscall.Errno{tooManyFiles, noMemory, diskFull, noResources, commitLimit, tooManySockets, noBuffers}
	}
	for _, code := range codes {
		words = append(words, strings.ToLower(code.Error()))
	}
	return words
}

// isShortage reports whether a start failed because the host is out of descriptors, memory, processes or disk space.
// That says nothing about the backend.
func isShortage(failure error) bool { return mentions(failure, shortageWords) }

// diedOfShortage is isShortage for a process that has served, and so may have leaked whatever else it ran out of.
func diedOfShortage(cause error) bool { return mentions(cause, noThreadWords) }

func mentions(err error, words []string) bool {
	reason, _ := Explain(err)
	reason = strings.ToLower(reason)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(reason, word) })
}

// shortagePause is the wait before the next try. It grows with the shortage, so that a brief one is soon over and a
// lasting one costs little.
func shortagePause(since time.Time) time.Duration {
	return min(max(time.Since(since)/8, 50*time.Millisecond), 30*time.Second)
}
