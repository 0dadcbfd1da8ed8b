package conform

import "errors"

// A StrayFinder is a Backend that can tell, after Abandon, whether its process ended by touching a guard page.
type StrayFinder interface {
	// Stray returns a *guard.Error for the process that ended with the given words, or nil.
	Stray(exit string) error
}

// fatalError is a fault that has ended the backend's process.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// blameExit says why the backend's process has ended.
func (k *Checker) blameExit(exit string) (Fault, error) {
	if finder, ok := k.Backend.(StrayFinder); ok {
		if stray := finder.Stray(exit); stray != nil {
			return OutOfBounds, fatalError{stray}
		}
	}
	return Crash, errors.New("its process ended: " + exit)
}

// fatal reports whether the failure has cost the backend its process.
func fatal(f *Failure) bool {
	return f.Fault == Crash || f.Fault == Hang || errors.As(f.Err, new(fatalError))
}
