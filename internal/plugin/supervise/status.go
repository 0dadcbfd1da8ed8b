package supervise

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/plugin/discover"
)

// State is what a backend is doing.
type State string

// The states.
const (
	Ready       State = "ready"
	Starting    State = "starting"
	OnTrial     State = "trial"
	Restarting  State = "restarting"
	Quarantined State = "quarantined"
	Refused     State = "refused"
	Shadowed    State = "shadowed"
	Unloaded    State = "unloaded"
)

// Phrase completes "it is".
func (s State) Phrase() string {
	if s == OnTrial {
		return "on trial"
	}
	return string(s)
}

// Status describes a backend's file, or an attached backend. Its text is printable.
type Status struct {
	Name, Path, Sum string
	State           State
	Reason, Remedy  string
	Counts

	// Description is nil for a file that has never described itself.
	Description *engine.Description
	// Instance is the latest process of the version that holds the name, if this is that version. While
	// none holds it, that of a candidate serves the ops that are not on trial.
	Instance *Instance
	// Candidate is set while a version of the file is on trial.
	Candidate *Candidate
}

// Identity tells one version of a backend from another.
type Identity struct{ Version, Sum string }

func (id Identity) String() string {
	if id.Version == "" {
		return fmt.Sprintf("sha256 %.12s", id.Sum)
	}
	return fmt.Sprintf("version %s (sha256 %.12s)", id.Version, id.Sum)
}

// Counts are kept for each name, over all its versions.
type Counts struct{ Crashes, Restarts, Reloads int }

// Kind is a kind of Event.
type Kind string

// The kinds of Event.
const (
	EventLoaded      Kind = "loaded"
	EventTrial       Kind = "trial"
	EventReplaced    Kind = "replaced"
	EventRefused     Kind = "refused"
	EventUnloaded    Kind = "unloaded"
	EventCrashed     Kind = "crashed"
	EventRestarted   Kind = "restarted"
	EventQuarantined Kind = "quarantined"
)

// Event is something that happened to a backend. Its text is printable.
type Event struct {
	Kind           Kind
	Name, Path     string
	Pid            int
	Version, Sum   string
	Previous       Identity // of the version that was replaced
	Reason, Remedy string
}

// Totals sums the counts of every name that has been served.
func (s *Supervisor) Totals() Counts { return *s.totals.Load() }

func (s *Supervisor) count(name string, change func(*Counts)) {
	own, totals := s.counts[name], s.Totals()
	change(&own)
	change(&totals)
	s.counts[name] = own
	s.totals.Store(&totals)
}

// Survey returns the number of backend files in a search folder, and what is wrong with the folder.
func (s *Supervisor) Survey(folder string) (int, error) {
	files, err := s.finder.Scan(folder)
	return len(files), err
}

// publish hands the host the present state, the files that hold a name first.
func (s *Supervisor) publish() {
	if s.opening {
		return
	}
	var all, others []Status
	for _, f := range slices.SortedFunc(maps.Values(s.files), compareFiles) {
		if status := s.status(f); status.Instance != nil {
			all = append(all, status)
		} else {
			others = append(others, status)
		}
	}
	s.host.Publish(append(all, others...))
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Supervisor) status(f *file) Status {
	status := Status{Name: plain(f.name), Path: plain(f.path), State: f.state, Description: f.description}
	status.Reason, status.Remedy = Explain(f.trouble)
	if v := f.candidate; v != nil {
		status.Candidate = &Candidate{v.identity(), v.instance.Pid(), v.trial}
		if f.version == nil && s.versions[f.name] == nil {
			status.Instance, status.Sum = v.instance, v.sum
		}
	}
	if v := f.version; v != nil {
		status.State, status.Counts, status.Sum = v.state, s.counts[f.name], v.sum
		status.Instance, status.Description = v.instance, &v.instance.Description
		if v.trouble != nil {
			status.Reason, status.Remedy = Explain(v.trouble)
		} else if f.trouble != nil {
			status.Reason = "an earlier version is serving, because the file is now refused: " + status.Reason
		}
	}
	return status
}

// announce publishes a change, and then tells of it, so that whoever hears finds it in force. The version is nil
// for a file that never described itself.
func (s *Supervisor) announce(kind Kind, f *file, v *version, cause error) {
	s.publish()
	event := Event{Kind: kind, Name: plain(f.name), Path: plain(f.path)}
	if v != nil {
		event.Version, event.Sum = v.instance.Description.Version, v.sum
	}
	if kind != EventRefused && kind != EventQuarantined {
		event.Pid = v.instance.Pid()
	}
	if kind == EventReplaced {
		event.Previous = v.replaced
	}
	event.Reason, event.Remedy = Explain(cause)
	s.host.Notify(event)
}

// Explain splits an error into a printable reason and, if it has one, a remedy.
func Explain(err error) (reason, remedy string) {
	if refusal := (*discover.Refusal)(nil); errors.As(err, &refusal) {
		return plainLines(refusal.Reason), plain(refusal.Remedy)
	}
	if err != nil {
		reason = plainLines(err.Error())
	}
	return reason, ""
}

// withRemedy gives an error a remedy, unless it has one.
func withRemedy(err error, remedy string) error {
	reason, own := Explain(err)
	return &discover.Refusal{Reason: reason, Remedy: cmp.Or(own, remedy)}
}

func plain(text string) string { return printable.Line(text, 4<<10) }

func plainLines(text string) string { return printable.Lines(text, 60, 4<<10) }
