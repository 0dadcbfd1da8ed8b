package opkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/exec/run"
	"github.com/opkit/opkit/internal/plugin/discover"
	"github.com/opkit/opkit/internal/plugin/supervise"
)

// BackendState says whether a backend is serving.
type BackendState string

// The states of a backend, spelled "ready", "starting" and so on.
const (
	StateReady       = BackendState(supervise.Ready)
	StateStarting    = BackendState(supervise.Starting)    // its file is being loaded for the first time
	StateTrial       = BackendState(supervise.OnTrial)     // it is new, and serves only ops that nothing else does
	StateRestarting  = BackendState(supervise.Restarting)  // its process has died or frozen
	StateQuarantined = BackendState(supervise.Quarantined) // it kept failing, and waits for its file to change
	StateRefused     = BackendState(supervise.Refused)     // its file cannot or may not run here
	StateShadowed    = BackendState(supervise.Shadowed)    // another backend has its name
	StateUnloaded    = BackendState(supervise.Unloaded)
)

// BackendInfo describes a linked backend, or a plugin's file. Its text is safe to print.
type BackendInfo struct {
	Name  string       `json:"name"` // for a file that never started, from its file name
	State BackendState `json:"state"`
	Pid   int          `json:"pid"` // 0 unless the host is running a process for it
	// Reason says why it is not ready, or why an earlier version of its file is the one serving. It may end with
	// lines of the plugin's output.
	Reason string `json:"reason"`
	Remedy string `json:"remedy,omitempty"`

	Path      string   `json:"path,omitempty"`
	SHA256    string   `json:"sha256,omitempty"` // of the version that is loaded
	Version   string   `json:"version,omitempty"`
	Priority  int      `json:"priority"`
	Features  []string `json:"features,omitempty"`  // that it needs of the CPU
	Kernels   int      `json:"kernels"`             // how many it has
	Transport string   `json:"transport,omitempty"` // "linked", "mailbox", "shared" or "inline"

	// These count over all the versions with its name.
	Crashes  int `json:"crashes"`
	Restarts int `json:"restarts"`
	Reloads  int `json:"reloads"`

	// Trial is set while a new version of its file is on trial. Reason then says the same in words.
	Trial *TrialInfo `json:"trial,omitempty"`
}

// TrialInfo describes a version that is being tried on real calls. See WithTrial.
type TrialInfo struct {
	Version string `json:"version,omitempty"`
	SHA256  string `json:"sha256"`
	Pid     int    `json:"pid"`
	Needed  int    `json:"needed"` // calls that must agree
	Agreed  int    `json:"agreed"`
	Ops     int    `json:"ops"`     // among those that have agreed, each dtype apart
	Shapes  int    `json:"shapes"`  // likewise, over all the ops
	Waiting bool   `json:"waiting"` // the host is making no call that it can take
	// Time and ServingTime are what its kernels and the serving ones take: the best time on each shape, summed.
	Time        time.Duration `json:"time_ns"`
	ServingTime time.Duration `json:"serving_time_ns"`
}

// Backends lists every backend that is linked in or has been found, serving or not, by priority.
func (rt *Runtime) Backends() []BackendInfo {
	if !rt.opened() {
		return nil
	}
	return convert(rt.host.Backends.List(), func(b backend.Info) BackendInfo {
		var tried *TrialInfo
		if rt.host.Heap.Closed() && (b.State == supervise.Ready || b.State == supervise.OnTrial) {
			b.State, b.Pid, b.Reason = supervise.Unloaded, 0, ErrClosed.Error()
		} else if c := b.Candidate; c != nil {
			p := c.Progress()
			tried = &TrialInfo{c.Identity.Version, c.Identity.Sum, c.Pid, p.Needed, p.Agreed, p.Ops, p.Shapes, p.Waiting, p.Candidate, p.Serving}
			b.Reason = cmp.Or(b.Reason, fmt.Sprintf("%v is on trial: %v", c.Identity, p))
		}
		return BackendInfo{
			Name: b.Name, State: BackendState(b.State), Pid: b.Pid, Reason: b.Reason, Remedy: b.Remedy, Path: b.Path, SHA256: b.SHA256,
			Version: b.Version, Priority: b.Priority, Features: slices.Clone(b.Features), Kernels: b.Kernels, Transport: b.Transport,
			Crashes: b.Crashes, Restarts: b.Restarts, Reloads: b.Reloads, Trial: tried,
		}
	})
}

// FolderInfo describes a folder that is searched for backends.
type FolderInfo struct {
	Path     string `json:"path"`
	Exists   bool   `json:"exists"`
	Backends int    `json:"backends"`         // files with a backend's name
	Reason   string `json:"reason,omitempty"` // why none of them can load
	Remedy   string `json:"remedy,omitempty"`
}

// Folders looks at the folders that are searched for backends, best first.
func (rt *Runtime) Folders() []FolderInfo {
	if _, err := rt.table(); err != nil {
		return nil
	}
	infos := make([]FolderInfo, len(rt.host.Backends.Config().Folders))
	for i, path := range rt.host.Backends.Config().Folders {
		infos[i].Path = path
		if n, err := rt.host.Backends.Supervisor.Survey(path); !errors.Is(err, fs.ErrNotExist) {
			infos[i].Exists, infos[i].Backends = true, n
			infos[i].Reason, infos[i].Remedy = supervise.Explain(err)
		}
	}
	return infos
}

// CPUFeatures lists the features that backends may need here, less those that OPKIT_DISABLE_FEATURES hides.
func (rt *Runtime) CPUFeatures() []string {
	if !rt.opened() {
		return nil
	}
	return rt.host.Backends.Features.List()
}

// Load starts the backend in a file, which need not be in a search folder. Once it has passed a quick check against
// builtin, it takes over from any plugin of the same name, whose calls in flight finish first. Otherwise the error is
// a *RefusedError. The context limits only the loading. Under WithTrial it returns when the trial has begun, and
// Events tells how that ends.
func (rt *Runtime) Load(ctx context.Context, path string) (BackendInfo, error) {
	if err := rt.checkUse(ctx); err != nil {
		return BackendInfo{}, err
	}
	name, err := rt.host.Backends.Supervisor.Load(ctx, path)
	return rt.loaded(name, path, err)
}

// Attach is Load for a backend that is already running, as under a debugger, at the address that it printed. Tensors
// travel inline. It is not checked, never taken for frozen, and unloaded when it exits.
func (rt *Runtime) Attach(ctx context.Context, address string) (BackendInfo, error) {
	if err := rt.checkUse(ctx); err != nil {
		return BackendInfo{}, err
	}
	name, err := rt.host.Backends.Supervisor.Attach(ctx, address)
	return rt.loaded(name, address, err)
}

// Reload is Load for the file of the named plugin. It also ends a quarantine.
func (rt *Runtime) Reload(ctx context.Context, name string) (BackendInfo, error) {
	if err := rt.checkUse(ctx); err != nil {
		return BackendInfo{}, err
	}
	now, path, err := rt.host.Backends.Supervisor.Reload(ctx, name)
	return rt.loaded(now, path, err)
}

// Unload takes the named plugin out of service at once, and waits until its calls have finished and it has stopped.
// If the context ends first, that goes on in the background. The plugin stays out until it is reloaded or its file
// changes.
func (rt *Runtime) Unload(ctx context.Context, name string) error {
	if err := rt.checkUse(ctx); err != nil {
		return err
	}
	return rt.pluginError(name, "", rt.host.Backends.Supervisor.Unload(ctx, name))
}

func (rt *Runtime) loaded(name, path string, err error) (BackendInfo, error) {
	if err = rt.pluginError(name, path, err); err != nil {
		return BackendInfo{}, err
	}
	loaded, found := BackendInfo{Name: name, State: StateUnloaded}, false // it may have gone already
	for _, info := range rt.Backends() {
		if info.Name == name && info.State != StateShadowed && (!found || info.Trial != nil) {
			loaded, found = info, true
		}
	}
	return loaded, nil
}

func (rt *Runtime) pluginError(name, path string, err error) error {
	switch {
	case rt.host.Heap.Closed():
		return ErrClosed
	case errors.Is(err, supervise.ErrUnknown):
		if err := rt.host.Backends.Table().CheckBackend(name); err != nil {
			return err
		}
		return fmt.Errorf("%w: backend %s is linked into the host, and is not a plugin", ErrInvalid, name)
	case errors.As(err, new(*discover.Refusal)):
		reason, remedy := supervise.Explain(err)
		return &RefusedError{Path: path, Reason: reason, Remedy: remedy}
	}
	return err
}

func (rt *Runtime) checkUse(ctx context.Context) error {
	_, err := rt.table()
	if err == nil && ctx == nil {
		return run.ErrNilContext
	}
	return err
}
