package pairwise

import (
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/kernelapi"
)

// Lanes is the length of a group along a row.
const Lanes = 8

// Plain returns the loops in portable Go.
func Plain[A Number]() Loops[A] { return Loops[A]{Rows: PlainRows[A], Columns: plainColumns[A]} }

// PlainRows is Loops.Rows in portable Go.
func PlainRows[A Number](dst, x []A, n int) {
	switch n {
	case 1:
		for i := range dst {
			dst[i] = x[i] + 0
		}
	case 2:
		for i := range dst {
			dst[i] = x[2*i] + x[2*i+1] + 0
		}
	case 3:
		for i := range dst {
			dst[i] = x[3*i] + x[3*i+2] + x[3*i+1] + 0
		}
	default:
		for i := range dst {
			dst[i] = sumRow(nil, x[i*n:][:n])
		}
	}
}

// Total is PlainRows for one row, which may be so long that the call is cancelled meanwhile.
func Total[A Number](c *kernelapi.Call, x []A) A {
	if len(x) > pace.Stride {
		return sumRow(c, x)
	}
	var sum [1]A
	PlainRows(sum[:], x, len(x))
	return sum[0]
}

func sumRow[A Number](c *kernelapi.Call, x []A) A {
	var s [Lanes]A
	whole := len(x) &^ (Lanes - 1)
	for i, v := range x[whole:] {
		s[Lanes-len(x)%Lanes+i] = v
	}
	// The shortest runs of groups come last in the row, and are added first.
	for whole > 0 {
		start := whole & (whole - 1)
		addRun(c, &s, x[start:whole])
		whole = start
	}
	return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7])) + 0
}

// addRun adds the sum of a power of two of groups to s.
func addRun[A Number](c *kernelapi.Call, s *[Lanes]A, x []A) {
	switch len(x) / Lanes {
	case 1:
		for i, v := range (*[8]A)(x) {
			s[i] += v
		}
	case 2:
		g := (*[16]A)(x)
		for i := range s {
			s[i] += g[i] + g[i+8]
		}
	case 8:
		g := (*[64]A)(x)
		for i := range s {
			s[i] += ((g[i] + g[i+8]) + (g[i+16] + g[i+24])) + ((g[i+32] + g[i+40]) + (g[i+48] + g[i+56]))
		}
	default:
		if len(x) == pace.Stride {
			pace.Check(c)
		}
		var both [Lanes]A
		addRun(c, &both, x[:len(x)/2])
		addRun(c, &both, x[len(x)/2:])
		for i := range s {
			s[i] += both[i]
		}
	}
}

func plainColumns[A Number](dst, x []A, stride, rows int) {
	row := func(i int) []A { return x[i*stride:][:len(dst)] }
	a, b := row(0), row(1)
	switch rows {
	case 2:
		for i := range dst {
			dst[i] = a[i] + b[i]
		}
	case 4:
		c, d := row(2), row(3)
		for i := range dst {
			dst[i] = (a[i] + b[i]) + (c[i] + d[i])
		}
	default:
		c, d, e, f, g, h := row(2), row(3), row(4), row(5), row(6), row(7)
		for i := range dst {
			dst[i] = ((a[i] + b[i]) + (c[i] + d[i])) + ((e[i] + f[i]) + (g[i] + h[i]))
		}
	}
}
