package vm

// An Array is a cursor over consecutive elements, which Each advances.
type Array struct {
	Ptr  Int
	Type Type
}

// Array returns a cursor at the start of a slice or pointer argument.
func (k *Kernel) Array(t Type, arg string) Array { return Array{k.Arg(arg), t} }

// A Span is the run of elements that one copy of Each's body handles: a whole
// vector of the widest array, or a power of two fewer.
type Span struct {
	Offset, Count int // in elements, from the cursors
}

// At returns the address of the span in a.
func (s Span) At(a Array) Mem { return a.Ptr.At(s.Offset * a.Type.Size()) }

// Load reads the span from a into the first lanes. The other lanes are zero.
func (s Span) Load(a Array) Vec { return a.Ptr.k.LoadFirst(a.Type, s.At(a), s.Count) }

// Store writes the first lanes of v to the span in a.
func (s Span) Store(a Array, v Vec) { v.As(a.Type).StoreFirst(s.At(a), s.Count) }

// Each covers n elements of the arrays with spans, in order, and touches
// nothing beyond them. The main loop has unroll copies of body. It leaves the
// cursors after the last element, and n as it was.
func (k *Kernel) Each(n Int, unroll int, arrays []Array, body func(Span)) {
	lanes := k.VecBytes
	for _, a := range arrays {
		lanes = min(lanes, k.Lanes(a.Type))
	}
	k.EachOf(lanes, n, unroll, arrays, body)
}

// EachOf is Each with whole spans of so many elements, for arrays that are widened as they are loaded.
func (k *Kernel) EachOf(lanes int, n Int, unroll int, arrays []Array, body func(Span)) {
	spans := func(copies, count int) func() {
		return func() {
			for i := range copies {
				body(Span{i * count, count})
			}
			for _, a := range arrays {
				a.Ptr.Inc(copies * count * a.Type.Size())
			}
		}
	}
	left := k.Int(n)
	if unroll > 1 {
		k.Loop(left, unroll*lanes, spans(unroll, lanes))
	}
	k.Loop(left, lanes, spans(1, lanes))
	k.If(left.Ne(0), func() {
		for count := lanes / 2; count > 0; count /= 2 {
			k.If(left.And(count).Ne(0), spans(1, count))
		}
	})
}
