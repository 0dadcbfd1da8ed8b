// Package pass rewrites graphs. A pass sees opkit's ops and never a file
// format's, so imported and hand-written Programs share them all.
package pass

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
)

// Env is what the passes may use.
type Env struct {
	// Evaluate runs a node on constants, which follow its In and its Reads. It fails if the
	// outputs would take more than limit bytes. Without it, nothing is folded.
	Evaluate func(ctx context.Context, n *graph.Node, in, reads []*tensor.Tensor, limit int) ([]*tensor.Tensor, error)
	// Copy makes a tensor that the Program can own.
	Copy func(ctx context.Context, m *meta.Tensor, data []byte) (*tensor.Tensor, error)
	// Robs reports whether having op do the work of other would take that from a better backend. It may be nil.
	Robs func(op, other string, dtype attr.DataType) bool
	// Skip names passes to leave out.
	Skip map[string]bool
}

// passes is in running order. Dead nodes are removed before and after each.
var passes = []struct {
	name    string
	rewrite func(context.Context, *graph.Graph, *Env)
}{
	{"quantize", byRules(multiplyBytes, keepBlocksSmall, gatherBytes, cancelRequantizing)},
	{"layout", byRules(shareTransposedWeight)},
	{"fold", foldConstants},
	{"simplify", simplify},
	{"recognize", byRules(recognizeNorm, scaleNorm)},
	{"shapes", shortenShapeArithmetic},
	{"recognize", byRules(recognizeAttention)},
	{"weights", byRules(foldIntoFilters, foldPadding, lookUpRows)},
	{"layout", moveTransposes},
	{"quantize", byRules(castSums, scaleSums)},
	{"fold", foldConstants},
	{"simplify", simplify},
	{"recognize", byRules(recognizeActivation)},
	{"quantize", finishLayers},
	{"fuse", byRules(fuseProduct)},
	{"chain", fuseChains},
}

// Named returns the Skip of an Env. The name "all" stands for every pass, and an empty one for none.
func Named(names []string) (map[string]bool, error) {
	skip := map[string]bool{}
	for _, p := range passes {
		skip[p.name] = slices.Contains(names, p.name) || slices.Contains(names, "all")
	}
	for _, name := range names {
		if _, known := skip[name]; !known && name != "all" && name != "" {
			return nil, meta.Invalidf("", "there is no pass %q to skip; want all, or some of %s", name, strings.Join(slices.Sorted(maps.Keys(skip)), ", "))
		}
	}
	return skip, nil
}

// Apply rewrites g and its bodies, and seals them. It returns the constants that
// they still use, and releases the rest of those that they had.
func Apply(ctx context.Context, g *graph.Graph, env *Env) []*graph.Constant {
	had := map[*graph.Constant]bool{}
	noteConstants(g, had)
	prune(g)
	for _, p := range passes {
		if !env.Skip[p.name] && ctx.Err() == nil {
			p.rewrite(ctx, g, env)
			noteConstants(g, had)
			prune(g)
		}
	}
	g.Seal()
	return dropUnusedConstants(g, had)
}
