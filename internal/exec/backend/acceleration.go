package backend

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/cpu"
	"github.com/opkit/opkit/internal/plugin/supervise"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/registry"
)

// Accelerated reports whether a backend above generic wins a large float32 matmul. A priority alone
// proves nothing: a backend of one custom op has the highest.
func (s *Set) Accelerated() bool {
	matmul, err := s.Table().Standard("matmul")
	if err != nil {
		return false
	}
	large := &registry.Query{DType: attr.Float32, Layout: attr.NCHW, Work: math.MaxInt}
	choice, err := matmul.Select(large)
	return err == nil && slices.ContainsFunc(matmul.Explain(large, choice), func(c registry.Candidate) bool {
		return c.Chosen && c.Priority > kernelapi.PriorityGeneric && c.Backend != "generic" && c.Backend != Builtin
	})
}

// warnIfSlow says, once, that the host is not accelerated though it could be. A restart is too brief to be worth that once.
func (s *Set) warnIfSlow() {
	if !s.mayWarn.Load() || s.Restarting() || s.Accelerated() {
		return
	}
	if best := cpu.BestBackend(s.Features.List()); best != "" && s.mayWarn.Swap(false) {
		s.config.Notices.Warn("opkit is not accelerated: ops run in portable Go, many times slower than this CPU allows", "remedy", s.remedyFor(best))
	}
}

// remedyFor says how to get the named backend to serve.
func (s *Set) remedyFor(name string) string {
	for _, info := range s.List() {
		switch {
		case info.Name != name:
		case info.State == supervise.Ready:
			return "give " + name + " a priority above that of generic"
		case info.State == supervise.OnTrial:
			return "wait for " + name + " to pass its trial"
		default:
			reason, _, _ := strings.Cut(info.Reason, "\n")
			return strings.TrimSuffix(fmt.Sprintf("%s is %s: %s; %s", name, info.State, reason, info.Remedy), "; ")
		}
	}
	if !supervise.Enabled {
		return "pass opkit.WithBackend(native.New()) to Open"
	}
	// The reader may only run the host, as with opsctl serve, so what needs no Go comes first.
	step, inGo := "put it in "+strings.Join(s.config.Folders, " or "), "opkit.WithBackend(native.New())"
	if len(s.config.Folders) == 0 {
		step, inGo = "name its folder in OPKIT_BACKEND_PATH", "WithBackendFolders or "+inGo
	}
	return fmt.Sprintf("get opkit-backend-%s from make build or a release's archive, and %s; a host of your own can instead pass %s to Open", name, step, inGo)
}
