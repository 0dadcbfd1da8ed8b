package quant

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/kernelapi"
)

// A matmul of so few rows reads its right factor where it lies, unless that is a packed constant.
const (
	mostUnpackedRows = 3
	// A task takes at most so many columns of it. Long rows stream best.
	unpackedColumns = 4 << 10
)

func (j *job) isThin() bool {
	return j.isPlain && j.packed == nil && j.parts == 1 && !j.x.planar && j.product.rows <= mostUnpackedRows && j.w.depth() > 0
}

func (j *job) runThin() {
	columns := ceilDiv(taskWork/readWork, j.w.depth())
	if !j.w.transposed {
		columns = roundUp(min(max(columns, ceilDiv(j.w.columns, j.call.Threads())), unpackedColumns), chunkWidth)
	}
	j.call.Parallel(j.w.columns, columns, j.thinTasks)
}

func (j *job) multiplyThin(lo, hi int) {
	isa, meter, depth, width := j.owner.isa, pace.Meter{Call: j.call}, j.w.depth(), j.w.columns
	x, w, out := attr.Elements[int8](j.x.data), attr.Elements[int8](j.w.data), kernelapi.Values[int32](*j.out)
	for row := range j.product.rows {
		clear(out[row*width:][lo:hi])
	}
	together := 4 * pieceLen
	if !j.w.transposed {
		together = roundUp(ceilDiv(together, hi-lo), quadLen)
	}
	for first := 0; first < depth; first += together {
		for row := range j.product.rows {
			factors, sums := x[row*depth:][first:min(first+together, depth)], out[row*width:][lo:hi]
			if meter.Count(len(factors) * len(sums) / 4); !j.w.transposed {
				isa.AddScaledRowsI8(sums, factors, &w[first*width+lo], width)
				continue
			}
			for i := range sums {
				sums[i] += isa.DotI8(factors, w[(lo+i)*depth+first:])
			}
		}
	}
}
