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
	target float64 // the speed-up aimed at, or 0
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
	aim := func(g group, target float64, op string, dims ...int) row {
		return row{workload: work(op, dims...), group: g, target: target}
	}
	rows := []row{
		aim(core, 2, "add", 16),
		aim(core, 1.5, "add", 4096),
		aim(core, 0.8, "add", 65536),
		aim(core, 1, "add", mega),
		aim(core, 1, "add_relu", mega),
		aim(core, 1.25, "add", 16*mega),
		aim(core, 1, "full", 4*mega),
		aim(core, 1.5, "eye", 2048, 2048),
		aim(core, 3, "tril_indices", 2048, 2048),
		aim(core, 5, "uniform", 4*mega),
		aim(core, 4, "gaussian", 4*mega),
		aim(core, 4, "truncated_gaussian_random", 4*mega),
		aim(core, 3, "randint", 4*mega),
		aim(core, 2, "randperm", mega),
		aim(core, 3, "transpose", 2048, 2048),
		aim(core, 2.5, "transpose", 16, 64, 56, 56),
		aim(core, 1, "rowwise_add", 2048, 2048),
		aim(core, 1, "rowwise_sum", 2048, 2048),
		aim(core, 2, "colwise_sum", 2048, 2048),

		aim(inference, 0.95, "matmul", 1024, 1024, 1024),
		aim(inference, 0.95, "matmul", 128, 384, 1536),
		aim(inference, 0.95, "matmul", 64, 64, 64),
		aim(inference, 0.95, "matmul", 1, 4096, 4096),
		aim(inference, 1.2, "softmax", 2048, 2048),
		aim(inference, 1.2, "layer_norm", 2048, 2048),
		aim(inference, 1.2, "gelu", 2048, 2048),
		aim(inference, 1, "search", 1, 384, mega),
		aim(inference, 1, "search", 32, 384, mega),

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
