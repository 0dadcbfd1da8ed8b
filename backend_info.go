package opkit

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/opkit/opkit/internal/plugin/supervise"
)

// BackendState says whether a backend is serving.
type BackendState string

// The states of a backend, spelled "ready", "starting" and so on. Only a ready one gets calls.
const (
	StateReady       = BackendState(supervise.Ready)
	StateStarting    = BackendState(supervise.Starting)    // its file is being loaded for the first time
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
}

// Backends lists every backend that is linked in or has been found, serving or not, by priority.
func (rt *Runtime) Backends() []BackendInfo {
	if !rt.opened() {
		return nil
	}
	listing := rt.backends.listing.Load()
	if listing == nil { // a Service is starting
		return nil
	}
	infos := slices.Clone(*listing)
	for i := range infos {
		infos[i].Features = slices.Clone(infos[i].Features)
		if infos[i].State == StateReady && rt.closed.Load() {
			infos[i].State, infos[i].Pid, infos[i].Reason = StateUnloaded, 0, ErrClosed.Error()
		}
	}
	return infos
}

func sortBackends(infos []BackendInfo) {
	slices.SortStableFunc(infos, func(a, b BackendInfo) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), strings.Compare(a.Name, b.Name))
	})
}

func (rt *Runtime) pluginInfo(s *supervise.Status) BackendInfo {
	info := BackendInfo{
		Name: s.Name, State: BackendState(s.State), Reason: s.Reason, Remedy: s.Remedy, Path: s.Path, SHA256: s.Sum,
		Crashes: s.Crashes, Restarts: s.Restarts, Reloads: s.Reloads,
	}
	if d := s.Description; d != nil {
		info.Version, info.Priority, info.Features, info.Kernels = d.Version, rt.priorityOf(d), d.Features, len(d.Kernels)
	}
	if info.State == StateReady {
		info.Pid, info.Transport = s.Instance.Pid(), s.Instance.Transport()
	}
	return info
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
	infos := make([]FolderInfo, len(rt.config.plugins.Folders))
	for i, path := range rt.config.plugins.Folders {
		infos[i].Path = path
		if n, err := rt.backends.supervisor.Survey(path); !errors.Is(err, fs.ErrNotExist) {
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
	return rt.backends.features.List()
}
