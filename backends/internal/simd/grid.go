package simd

import (
	"strings"
	"sync"
	"unsafe"
)

// MaxOperands is the most that a Map has, with its output.
const MaxOperands = 8

// A Grid is a call of a Map. The generator knows its layout.
type Grid struct {
	Rows, Columns int // at least 1, and at least the Map's Lanes
	// Stream allows writing past the caches.
	Stream bool
	// Unfinished is set by sin and cos if they left some elements as they were, which are those beyond ±2.
	Unfinished bool
	Operands   [MaxOperands]Operand // the output, which may be an input, and then the inputs
}

// An Operand says where the elements of a grid lie.
type Operand struct {
	First     *byte
	RowStride int // in bytes
	// Advances is Along or Still.
	Advances int
}

// Row returns the first bytes of a row.
func (o Operand) Row(row, bytes int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(o.First), row*o.RowStride)), bytes)
}

// An operand runs Along each row, or is Still: one value for the row, which fills the row's
// length or ISA.RepeatBytes, whichever is less.
const (
	Along = -1
	Still = 0
)

// A Map is an elementwise loop over a Grid.
type Map struct {
	Op    string // a run of steps has their names, joined by +
	Sizes []int  // of an element of each operand
	Lanes int    // the fewest columns that it takes

	dtypes       string
	narrow, wide func(*Grid)
	form         form
}

var allMaps []*Map

func list(op, dtypes string, sizes []int, lanes int, code func(*Grid)) *Map {
	m := &Map{Op: op, Sizes: sizes, Lanes: lanes, dtypes: dtypes, narrow: code}
	allMaps = append(allMaps, m)
	return m
}

// widen gives m its 512-bit form.
func (m *Map) widen(code func(*Grid)) {
	m.wide = code
	m.form.register(m.Op+" of "+m.dtypes, func(isa ISA, t *trial) {
		const rows, mostVectors = 2, 8
		g := Grid{Rows: rows, Columns: 2*m.Lanes*(mostVectors+1) + 3}
		for i, size := range m.Sizes {
			elements := filled[uint16](t, rows*g.Columns*size/2) // they make modest floats of any size
			g.Operands[i] = Operand{&bytesOf(elements)[0], g.Columns * size, Along}
		}
		isa.Run(m, &g)
	})
}

var mapsByDType = sync.OnceValue(func() map[string]map[string]*Map {
	table := map[string]map[string]*Map{}
	for _, m := range allMaps {
		for dtype := range strings.FieldsSeq(m.dtypes) {
			if table[dtype] == nil {
				table[dtype] = map[string]*Map{}
			}
			table[dtype][m.Op] = m
		}
	}
	return table
})

// Maps returns those for the dtype of that name, by op. The caller must not change the result.
func Maps(dtype string) map[string]*Map { return mapsByDType()[dtype] }

// Run applies m to a grid.
func (isa ISA) Run(m *Map, g *Grid) {
	if isa.runs(&m.form) && m.wide != nil && g.Columns >= 2*m.Lanes {
		m.wide(g)
	} else {
		m.narrow(g)
	}
}
