package run

// record notes a plan's calls before they run.
func (r *Run) record(calls []string) {
	switch {
	case r.history.recorded:
	case r.folding:
		r.host.Recorder.Note(calls, 0) // a backend gets them, but they are no part of the load
	default:
		r.host.Recorder.Note(calls, 1)
	}
}
