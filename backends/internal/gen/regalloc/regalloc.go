// Package regalloc maps virtual registers to physical ones by graph colouring.
// It merges the two ends of a move where it can, and never spills.
package regalloc

import (
	"fmt"
	"maps"
	"math/big"
	"math/bits"
	"slices"
)

// An Instr is what the allocator needs to know of one instruction. Registers
// are numbered from 0, and all belong to one register file.
type Instr struct {
	Reads, Writes []int
	Move          bool  // it only copies Reads[0] to Writes[0]
	Next          []int // the instructions that can run after it
}

// LiveOut returns, for each instruction, the set of registers whose values are
// still needed after it.
func LiveOut(code []Instr) []big.Int {
	in, out := make([]big.Int, len(code)), make([]big.Int, len(code))
	for changed := true; changed; {
		changed = false
		for i, instr := range slices.Backward(code) {
			for _, next := range instr.Next {
				out[i].Or(&out[i], &in[next])
			}
			live := new(big.Int).Set(&out[i])
			for _, r := range instr.Writes {
				live.SetBit(live, r, 0)
			}
			for _, r := range instr.Reads {
				live.SetBit(live, r, 1)
			}
			if live.Cmp(&in[i]) != 0 {
				in[i].Set(live)
				changed = true
			}
		}
	}
	return out
}

// Allocate gives each of the virtual registers one of the physical ones, both
// numbered from 0.
func Allocate(code []Instr, virtual, physical int) ([]int, error) {
	live := LiveOut(code)
	// Merging can make a graph harder to colour, so try without it too.
	for _, merge := range []bool{true, false} {
		g := interference(code, live, virtual)
		if merge {
			g.mergeMoves(code)
		}
		for _, order := range []func() []int{g.byNumber, g.hardestFirst} {
			if colours, ok := g.colour(order(), physical); ok {
				return colours, nil
			}
		}
	}
	peak := 0
	for i := range live {
		peak = max(peak, len(members(&live[i])))
	}
	return nil, fmt.Errorf("%d values are live at once and do not fit in %d registers", peak, physical)
}

// A graph joins the registers that cannot share a physical one.
type graph struct {
	edges  []map[int]bool
	parent []int // the register that each was merged into, or itself
}

func interference(code []Instr, live []big.Int, virtual int) *graph {
	g := &graph{edges: make([]map[int]bool, virtual), parent: make([]int, virtual)}
	for r := range virtual {
		g.edges[r], g.parent[r] = map[int]bool{}, r
	}
	for i, instr := range code {
		for _, w := range instr.Writes {
			for _, r := range append(members(&live[i]), instr.Writes...) {
				if r != w && (!instr.Move || r != instr.Reads[0]) {
					g.edges[w][r], g.edges[r][w] = true, true
				}
			}
		}
	}
	return g
}

func (g *graph) find(r int) int {
	for g.parent[r] != r {
		r = g.parent[r]
	}
	return r
}

// mergeMoves goes backwards, so that a loop's moves go before its set-up's.
func (g *graph) mergeMoves(code []Instr) {
	for _, instr := range slices.Backward(code) {
		if !instr.Move {
			continue
		}
		a, b := g.find(instr.Reads[0]), g.find(instr.Writes[0])
		if a == b || g.edges[a][b] {
			continue
		}
		keep, drop := min(a, b), max(a, b)
		for r := range g.edges[drop] {
			delete(g.edges[r], drop)
			g.edges[keep][r], g.edges[r][keep] = true, true
		}
		g.edges[drop], g.parent[drop] = nil, keep
	}
}

func (g *graph) byNumber() []int {
	var order []int
	for r, parent := range g.parent {
		if r == parent {
			order = append(order, r)
		}
	}
	return order
}

// hardestFirst is the smallest-last order of Matula and Beck.
func (g *graph) hardestFirst() []int {
	order, degree := g.byNumber(), make([]int, len(g.edges))
	for r, edges := range g.edges {
		degree[r] = len(edges)
	}
	for left := len(order); left > 0; left-- {
		easiest := 0
		for i, r := range order[:left] {
			if degree[r] < degree[order[easiest]] {
				easiest = i
			}
		}
		for r := range maps.Keys(g.edges[order[easiest]]) {
			degree[r]--
		}
		order[easiest], order[left-1] = order[left-1], order[easiest]
	}
	return order
}

func (g *graph) colour(order []int, physical int) ([]int, bool) {
	colours := slices.Repeat([]int{-1}, len(g.edges))
	for _, r := range order {
		var taken uint64
		for other := range g.edges[r] {
			if colours[other] >= 0 {
				taken |= 1 << colours[other]
			}
		}
		if colours[r] = bits.TrailingZeros64(^taken); colours[r] >= physical {
			return nil, false
		}
	}
	for r := range colours {
		colours[r] = colours[g.find(r)]
	}
	return colours, true
}

func members(set *big.Int) []int {
	var list []int
	for i, word := range set.Bits() {
		for w := uint(word); w != 0; w &= w - 1 {
			list = append(list, i*bits.UintSize+bits.TrailingZeros(w))
		}
	}
	return list
}
