package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opkit/opkit"
)

// Chaos causes faults in private copies of backends, so that no installed file
// and no other host's process is touched.
type Chaos struct {
	Folder  string // for the Runtime to search
	victims []*victim
	slowest map[string][]time.Duration // by kind: for each fault, the slowest call that it met
	calm    []time.Duration            // the same for spells with no fault
}

type victim struct {
	name, path string
	program    []byte
	version    int
}

// NewChaos copies the plugins among backends that are serving.
func NewChaos(backends []opkit.BackendInfo) (*Chaos, error) {
	backends = slices.DeleteFunc(slices.Clone(backends), func(b opkit.BackendInfo) bool { return b.State != opkit.StateReady || b.Pid == 0 })
	if len(backends) == 0 {
		return nil, errors.New("no plugin is serving, so there is nothing to cause faults in; see 'opsctl doctor'")
	}
	folder, err := os.MkdirTemp("", "opkit-chaos-")
	if err != nil {
		return nil, err
	}
	c := &Chaos{Folder: folder, slowest: map[string][]time.Duration{}}
	for _, b := range backends {
		v := &victim{name: b.Name, path: filepath.Join(folder, filepath.Base(b.Path))}
		if v.program, err = os.ReadFile(b.Path); err == nil {
			err = v.stage(v.program, "")
		}
		if err == nil {
			err = v.install(0)
		}
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		c.victims = append(c.victims, v)
	}
	return c, nil
}

// Close removes the copies.
func (c *Chaos) Close() error { return os.RemoveAll(c.Folder) }

func (v *victim) staged() string { return filepath.Join(filepath.Dir(v.path), ".staged") }

// stage writes the next content of the victim's file beside it.
func (v *victim) stage(program []byte, comment string) error {
	file, err := os.OpenFile(v.staged(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.MultiReader(bytes.NewReader(program), strings.NewReader(comment)))
	return errors.Join(err, file.Close())
}

// stageUpgrade stages a version that differs from the last by a trailing comment.
func (v *victim) stageUpgrade() error {
	const versions = 3 // few, so as not to crowd the cache of private copies
	v.version = (v.version + 1) % versions
	return v.stage(v.program, fmt.Sprintf("\n# version %d\n", v.version))
}

func (v *victim) stageCorrupt() error { return v.stage(v.program[:len(v.program)/3], "") }

func (v *victim) install(int) error { return os.Rename(v.staged(), v.path) }

func (v *victim) remove(int) error { return os.Remove(v.path) }

// A fault is caused, and is over once the Runtime has reported one of some events.
type fault struct {
	kind    string
	weight  int
	prepare func(*victim) error // not timed, since it is no work of the host's; may be nil
	cause   func(v *victim, pid int) error
	over    []opkit.EventKind
	never   []opkit.EventKind // any of these fails the soak
}

func faults() []fault {
	return append([]fault{
		{"replace", 3, (*victim).stageUpgrade, (*victim).install, []opkit.EventKind{opkit.EventReplaced, opkit.EventLoaded}, nil},
		{"remove", 1, nil, (*victim).remove, []opkit.EventKind{opkit.EventUnloaded}, nil},
		{"corrupt", 1, (*victim).stageCorrupt, (*victim).install, []opkit.EventKind{opkit.EventRefused}, nil},
	}, signalFaults()...)
}

func signalFault(kind string, weight int, signal os.Signal) fault {
	return fault{kind, weight, nil, func(_ *victim, pid int) error {
		process, err := os.FindProcess(pid)
		if err != nil {
			return err
		}
		defer process.Release() //nolint:errcheck // it only closes a handle
		if err := process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
			return err
		}
		return nil
	}, []opkit.EventKind{opkit.EventCrashed}, nil}
}

// Run causes one fault after another, until it has caused limit (if above 0) or
// ctx ends. It fails if the Runtime does not notice one. It leaves every file whole.
func (c *Chaos) Run(ctx context.Context, rt *opkit.Runtime, load *Load, limit int, seed uint64) error {
	random, all := rand.New(rand.NewPCG(seed, 1)), faults()
	if load.deadline > 0 { // the other faults leave long calls to a slower backend, or to a frozen one
		all = slices.DeleteFunc(all, func(f fault) bool { return f.kind != "replace" && f.kind != "SIGKILL" })
	}
	var deck []fault // dealt in turn, so that even a short run has every kind
	var spoiled *victim
	for caused := 0; (limit <= 0 || caused < limit) && ctx.Err() == nil; caused++ {
		if len(deck) == 0 {
			c.measureCalm(ctx, rt, load)
			for _, f := range all {
				deck = append(deck, slices.Repeat([]fault{f}, f.weight)...)
			}
			random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		// The first victim has the highest priority, and so most of the calls.
		v := c.victims[min(random.IntN(len(c.victims)), random.IntN(len(c.victims)))]
		if spoiled != nil {
			v = spoiled
		}
		f, pid := all[0], awaitPid(ctx, rt, v.name)
		if spoiled == nil && pid != 0 {
			f, deck = deck[0], deck[1:]
		}
		if spoiled = nil; f.kind == "remove" || f.kind == "corrupt" {
			spoiled = v // a good version comes next
		}
		if err := c.cause(ctx, rt, load, f, v, pid); err != nil && ctx.Err() == nil {
			return fmt.Errorf("%s of %s: %w", f.kind, v.name, err)
		}
	}
	if spoiled == nil {
		return nil
	}
	// A missing plugin would hide a leak from the count of resources.
	if err := spoiled.stageUpgrade(); err != nil {
		return err
	}
	return spoiled.install(0)
}

// measureCalm times a spell as long as a replacement takes, for comparison: callers also wait for a core, and for each other.
func (c *Chaos) measureCalm(ctx context.Context, rt *opkit.Runtime, load *Load) {
	const spell = 150 * time.Millisecond
	for _, v := range c.victims {
		awaitPid(ctx, rt, v.name)
	}
	load.TakeSlowest()
	time.Sleep(max(spell, load.deadline))
	c.calm = append(c.calm, load.TakeSlowest())
}

// awaitPid waits out a short restart. It returns 0 if the backend is not serving after that.
func awaitPid(ctx context.Context, rt *opkit.Runtime, name string) int {
	for deadline := time.Now().Add(time.Second); ctx.Err() == nil && time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		backends := rt.Backends()
		i := slices.IndexFunc(backends, func(b opkit.BackendInfo) bool { return b.Name == name })
		switch {
		case i < 0 || backends[i].State == opkit.StateQuarantined:
			return 0
		case backends[i].State == opkit.StateReady:
			return backends[i].Pid
		}
	}
	return 0
}

func (c *Chaos) cause(ctx context.Context, rt *opkit.Runtime, load *Load, f fault, v *victim, pid int) error {
	const patience, aftermath = time.Minute, 20 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if f.prepare != nil {
		if err := f.prepare(v); err != nil {
			return err
		}
		time.Sleep(aftermath)
	}
	events := rt.Events(ctx)
	load.TakeSlowest()
	if err := f.cause(v, pid); err != nil {
		return err
	}
	for e := range events {
		if e.Path == v.path && slices.Contains(f.never, e.Kind) {
			return fmt.Errorf("the host reported %s: %s", e.Kind, e.Reason)
		}
		if e.Path == v.path && slices.Contains(f.over, e.Kind) {
			time.Sleep(max(aftermath, load.deadline)) // for the calls that it met to end
			c.slowest[f.kind] = append(c.slowest[f.kind], load.TakeSlowest())
			return nil
		}
	}
	return fmt.Errorf("the host reported none of %v within %v", f.over, patience)
}

// FaultReport describes the faults of one kind, by the slowest call that each met.
type FaultReport struct {
	Count    int           `json:"count"`
	MedianNS time.Duration `json:"median_slowest_call_ns"`
	P90NS    time.Duration `json:"p90_slowest_call_ns"`
	MaxNS    time.Duration `json:"max_slowest_call_ns"`
}

// Report describes the faults by kind, and the spells without one. It may be called once Run has returned.
func (c *Chaos) Report() (faults map[string]FaultReport, calm FaultReport) {
	faults = map[string]FaultReport{}
	for kind, times := range c.slowest {
		faults[kind] = summarize(times)
	}
	return faults, summarize(c.calm)
}

func summarize(times []time.Duration) FaultReport {
	n := len(times)
	if n == 0 {
		return FaultReport{}
	}
	slices.Sort(times)
	return FaultReport{n, times[n/2], times[n*9/10], times[n-1]}
}
