package opkit

import (
	"github.com/opkit/opkit/internal/exec/build"
	"github.com/opkit/opkit/meta"
)

// If chooses, in each run, between the values that two branches write. The condition is one bool.
// The branches write with b, and may use any Value from outside; their own are invalid afterwards.
// Their outputs must agree in number and dtype. If the condition is Known, only one branch is called.
//
// A condition that follows from the inputs' dims costs nothing. Since it may be what makes a
// branch fit its inputs, a bad shape in one branch is an error only in a run that takes it.
func (b *Builder) If(condition Value, then, otherwise func() []Value) []Value {
	if then == nil || otherwise == nil {
		b.Fail(errNilFunction)
		return nil
	}
	return outerValues(b.inner().If(build.Value(condition), [2]func() []build.Value{
		func() []build.Value { return innerValues(then()) },
		func() []build.Value { return innerValues(otherwise()) },
	}))
}

// Loop repeats what body writes, at most trips times, and while first condition and then the
// body's again hold. Trips is one int64 and the conditions are one bool; each may be the zero Value.
//
// The body gets the turn's number, from 0, and the carried values, and returns those of the next
// turn. They keep their dtype and rank, but their dims may change. Loop returns the last of
// them, and each of stacked from all the turns, along a new first axis.
func (b *Builder) Loop(trips, condition Value, carried []Value, body func(turn Value, carried []Value) (again Value, next, stacked []Value)) (final, stacked []Value) {
	if body == nil {
		b.Fail(errNilFunction)
		return carried, nil
	}
	last, all := b.inner().Loop(build.Value(trips), build.Value(condition), innerValues(carried), nil,
		func(turn build.Value, carried, _ []build.Value) (build.Value, []build.Value, []build.Value) {
			again, next, stacked := body(Value(turn), outerValues(carried))
			return build.Value(again), innerValues(next), innerValues(stacked)
		})
	return outerValues(last), outerValues(all)
}

// Scan is a Loop with one turn for each row of the scanned values, along their first axis.
func (b *Builder) Scan(carried, scanned []Value, body func(carried, rows []Value) (next, stacked []Value)) (final, stacked []Value) {
	if body == nil || len(scanned) == 0 {
		b.Fail(meta.Invalidf("", "Scan needs a body and at least one value to scan"))
		return carried, nil
	}
	last, all := b.inner().Loop(build.Value{}, build.Value{}, innerValues(carried), innerValues(scanned),
		func(_ build.Value, carried, rows []build.Value) (build.Value, []build.Value, []build.Value) {
			next, stacked := body(outerValues(carried), outerValues(rows))
			return build.Value{}, innerValues(next), innerValues(stacked)
		})
	return outerValues(last), outerValues(all)
}

// Defer adds ops that cannot be written until more is known. Each time that they are planned,
// write gets a Builder of its own, in which inputs have their real dims and reads are Known,
// whatever their size. It must use no other Value and no Constant, and may be called concurrently.
// Outputs says what is known of its results beforehand; meta.Tensor{UnknownRank: true} says nothing.
//
// Nothing is fused or folded across it, so prefer an attribute from a Value where that will do.
func (b *Builder) Defer(inputs, reads []Value, outputs []meta.Tensor, write func(b *Builder, inputs, reads []Value) []Value) []Value {
	if write == nil {
		b.Fail(errNilFunction)
	}
	return outerValues(b.inner().Defer(innerValues(inputs), innerValues(reads), outputs,
		func(later *build.Builder, inputs, reads []build.Value) []build.Value {
			return innerValues(write((*Builder)(later), outerValues(inputs), outerValues(reads)))
		}))
}
