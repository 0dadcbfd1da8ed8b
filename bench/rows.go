package main

import "time"

// group is a part of the table.
type group int

const (
	core group = iota // these make the geometric mean
	inference
	extra
)

// row is a line of the table.
type row struct {
	workload
	group  group
	pause  time.Duration
	pinned bool // to the vector backend, although the host would run it faster itself
}

func (r row) String() string {
	name := r.workload.String()
	switch {
	case r.pause > 0:
		return name + ", after " + r.pause.String()
	case r.pinned:
		return name + ", pinned"
	case len(r.dims) == 4:
		return name + " to NHWC"
	}
	return name
}

const mega = 1 << 20

func tableRows() []row {
	in := func(g group, op string, dims ...int) row {
		return row{workload: work(op, dims...), group: g}
	}
	rows := []row{
		in(core, "add", 16),
		in(core, "add", 4096),
		in(core, "add", 65536),
		in(core, "add", mega),
		in(core, "add_relu", mega),
		in(core, "add", 16*mega),
		in(core, "full", 4*mega),
		in(core, "eye", 2048, 2048),
		in(core, "tril_indices", 2048, 2048),
		in(core, "uniform", 4*mega),
		in(core, "gaussian", 4*mega),
		in(core, "truncated_gaussian_random", 4*mega),
		in(core, "randint", 4*mega),
		in(core, "randperm", mega),
		in(core, "transpose", 2048, 2048),
		in(core, "transpose", 16, 64, 56, 56),
		in(core, "rowwise_add", 2048, 2048),
		in(core, "rowwise_sum", 2048, 2048),
		in(core, "colwise_sum", 2048, 2048),

		in(inference, "matmul", 1024, 1024, 1024),
		in(inference, "matmul", 128, 384, 1536),
		in(inference, "matmul", 64, 64, 64),
		in(inference, "matmul", 1, 4096, 4096),
		in(inference, "softmax", 2048, 2048),
		in(inference, "layer_norm", 2048, 2048),
		in(inference, "gelu", 2048, 2048),
		in(inference, "search", 1, 384, mega),
		in(inference, "search", 32, 384, mega),

		{workload: work("add", 16), group: extra, pinned: true},
	}
	for _, n := range []int{16, 4096, 65536, mega} {
		rows = append(rows, row{workload: work("add", n), group: extra, pause: 2 * time.Millisecond})
	}
	return rows
}

// largeCoreWork returns the core workloads that are chosen and outgrow a core's own caches.
func (s *session) largeCoreWork() (large []workload) {
	for _, r := range tableRows() {
		if r.group == core && (len(r.dims) > 1 || r.dims[0] >= mega) && s.only.MatchString(r.String()) {
			large = append(large, r.workload)
		}
	}
	return large
}
