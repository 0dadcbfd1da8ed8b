package workers

import "time"

// isolated reports whether the helpers are asleep, and no brief loop has just
// ended. Waking one would then take longer than the loop, but the next of a burst does.
func (h *helpers) isolated() bool {
	return h != nil && h.looking.Load() == 0 && time.Since(h.created)-time.Duration(h.briefEnded.Load()) > SpinTime
}

func (h *helpers) runIsolated(loop *Loop, pieces int) error {
	err := loop.runAlone(pieces)
	h.briefEnded.Store(int64(time.Since(h.created)))
	return err
}
