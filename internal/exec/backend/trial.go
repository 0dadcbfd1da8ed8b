package backend

import (
	"slices"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/plugin/supervise"
	"github.com/opkit/opkit/internal/plugin/trial"
	"github.com/opkit/opkit/registry"
)

// serves reports whether a plugin gets calls. One on trial does, for the ops that nothing else serves.
func serves(state supervise.State) bool {
	return state == supervise.Ready || state == supervise.OnTrial
}

// servesOwnOps reports whether the plugin is on trial, but has ops that cannot wait for that.
func (m *member) servesOwnOps() bool {
	return m.info.State == supervise.OnTrial && slices.ContainsFunc(m.entry.Kernels, func(k registry.Kernel) bool { return k.Unavailable == "" })
}

// servedKernels returns a plugin's description, with the kernels that are on trial withdrawn.
func servedKernels(status *supervise.Status) *engine.Description {
	if status.State != supervise.OnTrial {
		return &status.Instance.Description
	}
	d := status.Instance.Description
	d.Kernels = slices.Clone(d.Kernels)
	for i := range d.Kernels {
		if k := &d.Kernels[i]; status.Candidate.Keys[trial.Key{Op: k.Op, DType: k.DType, Standard: k.Standard}] {
			k.Withdrawn = "it is on trial"
		}
	}
	return &d
}
