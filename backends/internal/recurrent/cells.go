package recurrent

// A stage multiplies a vector for each sequence by the weights of some gates, from first on,
// adds any bias, and gives the sums to finish. The last stage of a step sets next and out.
type stage struct {
	first, gates int
	takesReset   bool // otherwise the vector is the state
	finish       func(*job, *cellStep)
}

// A cellStep is one step of some neighbouring units of one sequence.
type cellStep struct {
	units        span
	at, width    int       // where the units are in a state, and how far apart their gates are
	gates, x     []float32 // from the first unit on
	h, next, out []float32
}

func (s *cellStep) gate(i int) []float32 { return s.gates[i*s.width:][:s.units.count] }

// of returns the units' part of a state.
func (s *cellStep) of(state []float32) []float32 { return state[s.at:][:s.units.count] }

var (
	simple        = []stage{{gates: 1, finish: (*job).finishSimple}}
	plainLSTM     = []stage{{gates: 4, finish: (*job).finishPlainLSTM}}
	plainGRU      = []stage{{gates: 3, finish: (*job).finishPlainGRU}}
	lstm          = []stage{{gates: 4, finish: (*job).finishLSTM}}
	gru           = []stage{{gates: 3, finish: (*job).finishGRU}}
	gruResetFirst = []stage{{gates: 2, finish: (*job).resetGRU}, {first: 2, gates: 1, takesReset: true, finish: (*job).finishResetGRU}}
)

// addX adds x to the sums of the first so many gates.
func (j *job) addX(s *cellStep, gates int) {
	for i := range gates {
		j.isa.AddToGateF32(s.gate(i), s.gate(i), s.x[i*j.hidden:])
	}
}

func simpleStages(*job) []stage { return simple }

func (j *job) finishSimple(s *cellStep) {
	j.addX(s, 1)
	j.activate(0, s.gate(0))
	copy(s.next, s.gate(0))
	copy(s.out, s.next)
}

func lstmStages(j *job) []stage {
	c := j.call
	j.cells, j.peephole, j.coupled = floats(&c.Out[2]), floats(&c.In[peepholeInput]), c.Attrs.Bool("input_forget")
	if j.isPlain() && j.peephole == nil && !j.coupled {
		return plainLSTM
	}
	return lstm
}

func (j *job) finishPlainLSTM(s *cellStep) {
	j.isa.StepLSTMF32(s.next, &s.out[0], &j.cells[s.at], &s.gates[0], &s.x[0], s.width, j.hidden)
}

func (j *job) finishLSTM(s *cellStep) {
	i, f, g, o, cell := s.gate(0), s.gate(1), s.gate(2), s.gate(3), s.of(j.cells)
	peep := func(gate []float32, n int) {
		if j.peephole != nil {
			j.isa.AddGatedF32(gate, gate, j.peephole[n*j.hidden+s.units.first:], cell)
		}
	}
	j.addX(s, 4)
	peep(i, 0)
	peep(f, 1)
	j.activate(0, s.gates[:2*s.width])
	j.activate(1, s.gates[2*s.width:3*s.width])
	if j.coupled {
		j.isa.BlendF32(cell, i, g, cell)
	} else {
		j.isa.MixF32(cell, f, cell, i, g)
	}
	peep(o, 2)
	j.activate(0, s.gates[3*s.width:4*s.width])
	copy(g, cell)
	j.activations[2].apply(j.isa, s.gates[2*s.width:3*s.width])
	j.isa.GateF32(s.next, o, g)
	copy(s.out, s.next)
}

func gruStages(j *job) []stage {
	switch j.bias = floats(&j.call.In[biasInput]); {
	case !j.call.Attrs.Bool("linear_before_reset"):
		return gruResetFirst
	case j.isPlain():
		return plainGRU
	}
	return gru
}

func (j *job) finishPlainGRU(s *cellStep) {
	j.isa.StepGRUF32(s.next, &s.out[0], &s.h[0], &s.gates[0], &s.x[0], s.width, j.hidden)
}

// openGRU returns the gates r and z.
func (j *job) openGRU(s *cellStep) (r, z []float32) {
	j.addX(s, 2)
	j.activate(0, s.gates[:2*s.width])
	return s.gate(0), s.gate(1)
}

func (j *job) finishGRU(s *cellStep) {
	r, z := j.openGRU(s)
	n := s.gate(2)
	j.isa.AddGatedF32(n, s.x[2*j.hidden:], r, n)
	j.activate(1, s.gates[2*s.width:3*s.width])
	j.isa.BlendF32(s.next, z, s.h, n)
	copy(s.out, s.next)
}

// resetGRU leaves z in the place of the next state.
func (j *job) resetGRU(s *cellStep) {
	r, z := j.openGRU(s)
	j.isa.GateF32(s.of(j.reset.Data), r, s.h)
	copy(s.next, z)
}

func (j *job) finishResetGRU(s *cellStep) {
	n := s.gate(0)
	j.isa.AddToGateF32(n, n, s.x[2*j.hidden:])
	j.activate(1, s.gates[:s.width])
	j.isa.BlendF32(s.next, s.next, s.h, n)
	copy(s.out, s.next)
}
