package gemm

// A cut divides a length into parts that are as even as whole units allow.
type cut struct{ length, unit, units, parts int }

func newCut(length, unit, longest int) cut {
	return cut{length, unit, CeilDiv(length, unit), CeilDiv(length, longest)}
}

func (c *cut) refine(enough int) { c.parts = min(2*c.parts, c.units, enough) }

func (c cut) part(i int) (first, length int) {
	if c.parts == 1 {
		return 0, c.length
	}
	first = i * c.units / c.parts * c.unit
	return first, min((i+1)*c.units/c.parts*c.unit, c.length) - first
}

// CeilDiv is a/b, rounded up.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, b int) int { return CeilDiv(a, b) * b }
