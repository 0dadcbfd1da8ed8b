package compose

import (
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/meta"
)

// A term is a tensor with a label for each axis.
type term struct {
	value
	labels string
}

// ellipsisLabels stand for the axes that "..." covers, aligned at the last.
const ellipsisLabels = "012345678"

// Einsum is an equation, with its inputs.
type Einsum struct {
	terms  []term
	result string
}

// Rank is that of the result.
func (e Einsum) Rank() int { return len(e.result) }

// NeedsDims reports whether Write must know the dims of input i, to take a diagonal.
func (e Einsum) NeedsDims(i int) bool {
	labels := e.terms[i].labels
	return strings.ContainsFunc(labels, func(label rune) bool { return strings.Count(labels, string(label)) > 1 })
}

// Write joins the terms from left to right, each pair in one product, and sums a label away as soon as it can.
func (e Einsum) Write(b *builder) value {
	terms, result := e.terms, e.result
	var lastUse [128]int
	var stretched [128]bool // the label is longer than 1 in some term
	for i, t := range terms {
		for axis, label := range t.labels {
			lastUse[label], stretched[label] = i, stretched[label] || t.Meta().Dims[axis] != 1
		}
	}
	var total term
	for i, t := range terms {
		needed := func(label rune) bool { return lastUse[label] > i || strings.ContainsRune(result, label) }
		t = t.diagonals(b)
		t = t.squeezed(b, func(label rune) bool { return stretched[label] && !strings.ContainsRune(result, label) })
		t = t.summed(b, func(label rune) bool { return needed(label) || strings.ContainsRune(total.labels, label) })
		if i == 0 {
			total = t
		} else {
			total = total.summed(b, func(label rune) bool { return needed(label) || strings.ContainsRune(t.labels, label) }).times(b, t, needed)
		}
	}
	return total.arranged(b, result)
}

// ParseEinsum labels the axes of the result, and those of inputs, whose ranks must be known.
func ParseEinsum(equation string, inputs []value) (_ Einsum, err error) {
	var terms []term
	left, right, explicit := strings.Cut(strings.ReplaceAll(equation, " ", ""), "->")
	if count := strings.Count(left, ",") + 1; count != len(inputs) {
		return Einsum{}, meta.Invalidf("", "the equation %.80q has %d terms, for %d inputs", equation, count, len(inputs))
	}
	spellOut := func(text string, covered int) string {
		before, after, found := strings.Cut(text, "...")
		if strings.ContainsFunc(before+after, func(r rune) bool { return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') }) {
			err = meta.Invalidf("", "the equation %.80q has the term %.80q; want letters, and at most one ellipsis", equation, text)
		}
		if !found {
			return text
		}
		return before + ellipsisLabels[len(ellipsisLabels)-covered:] + after
	}
	var uses [128]int
	widest := 0
	for i, text := range strings.Split(left, ",") {
		rank := len(inputs[i].Meta().Dims)
		covered := min(max(rank-len(text)+len("..."), 0), len(ellipsisLabels))
		labels := spellOut(text, covered)
		if err != nil {
			return Einsum{}, err
		} else if len(labels) != rank {
			return Einsum{}, meta.Invalidf("", "the term %.80q does not fit input %d, which has rank %d", text, i, rank)
		}
		if strings.Contains(text, "...") {
			widest = max(widest, covered)
		}
		for _, label := range labels {
			uses[label]++
		}
		terms = append(terms, term{inputs[i], labels})
	}
	if !explicit {
		right = "..."
		for label := 'A'; label <= 'z'; label++ {
			if uses[label] == 1 {
				right += string(label)
			}
		}
	}
	result := spellOut(right, widest)
	if err != nil {
		return Einsum{}, err
	}
	for _, label := range result {
		if uses[label] == 0 || strings.Count(result, string(label)) > 1 {
			return Einsum{}, meta.Invalidf("", "the equation %.80q gives %q, which it must take, and give only once", equation, label)
		}
	}
	return Einsum{terms, result}, nil
}

// pickLabels returns those that pass a test, and the others.
func pickLabels(labels string, test func(label rune) bool) (picked, others string) {
	for _, label := range labels {
		if test(label) {
			picked += string(label)
		} else {
			others += string(label)
		}
	}
	return picked, others
}

func (t term) has(label rune) bool { return strings.ContainsRune(t.labels, label) }

func (t term) axesOf(labels string) []int {
	axes := make([]int, len(labels))
	for i, label := range labels {
		axes[i] = strings.IndexRune(t.labels, label)
	}
	return axes
}

// arranged puts the axes in the order of labels, with one of length 1 for each label that t lacks.
func (t term) arranged(b *builder, labels string) value {
	x := t.value
	own, _ := pickLabels(labels, t.has)
	if own != t.labels {
		x = b.Transpose(x, t.axesOf(own))
	}
	if _, lacking := pickLabels(labels, t.has); lacking != "" {
		x = b.Unsqueeze(x, term{labels: labels}.axesOf(lacking))
	}
	return x
}

// diagonals leaves each label only once.
func (t term) diagonals(b *builder) term {
	for first := range t.labels {
		second := strings.LastIndexByte(t.labels, t.labels[first])
		if second == first {
			continue
		}
		dims := t.Meta().Dims
		if dims[first] != dims[second] {
			b.Fail(meta.Invalidf("", "a diagonal has the dims %d and %d; want equal ones", dims[first], dims[second]))
			return t
		}
		var perm []int
		var labels string
		for axis, label := range t.labels {
			if axis != first && axis != second {
				perm, labels = append(perm, axis), labels+string(label)
			}
		}
		square := b.Flatten(b.Transpose(t.value, append(perm, first, second)), -2, -1)
		diagonal := b.StridedSlice(square, []int{-1}, []int{0}, []int{dims[first] * dims[first]}, []int{dims[first] + 1})
		return term{diagonal, labels + t.labels[first:first+1]}.diagonals(b)
	}
	return t
}

// squeezed drops axes of length 1 among some labels, since a product does not broadcast along what it sums.
func (t term) squeezed(b *builder, among func(label rune) bool) term {
	dims := t.Meta().Dims
	dropped, kept := pickLabels(t.labels, func(label rune) bool { return among(label) && dims[strings.IndexRune(t.labels, label)] == 1 })
	if dropped == "" {
		return t
	}
	return term{b.Squeeze(t.value, t.axesOf(dropped)), kept}
}

// summed adds up along the labels that are not to be kept.
func (t term) summed(b *builder, keep func(label rune) bool) term {
	kept, dropped := pickLabels(t.labels, keep)
	if dropped == "" {
		return t
	}
	return term{b.Sum(t.value, opkit.Attr("axis", t.axesOf(dropped)), opkit.Attr("dtype", t.Meta().DType)), kept}
}

// times multiplies two terms, and sums along the labels that they share and that are not needed.
func (t term) times(b *builder, other term, needed func(label rune) bool) term {
	shared, rows := pickLabels(t.labels, other.has)
	_, columns := pickLabels(other.labels, t.has)
	batch, inner := pickLabels(shared, needed)
	if inner == "" {
		labels := t.labels + columns
		return term{b.Multiply(t.arranged(b, labels), other.arranged(b, labels)), labels}
	}
	// With no batch, the right factor is one matrix, and the left may keep its axes.
	if batch == "" && len(rows) > 1 {
		x := mergedAxes(b, t.arranged(b, rows+inner), len(rows), len(inner))
		y := mergedAxes(b, mergedAxes(b, other.arranged(b, inner+columns), 0, len(inner)), 1, len(columns))
		return term{other.splitAxis(b, MatrixProduct(b, x, y, false, false), len(rows), columns), rows + columns}
	}
	at := len(batch)
	x := mergedAxes(b, mergedAxes(b, t.arranged(b, batch+rows+inner), at, len(rows)), at+1, len(inner))
	y := mergedAxes(b, mergedAxes(b, other.arranged(b, batch+inner+columns), at, len(inner)), at+1, len(columns))
	product := other.splitAxis(b, MatrixProduct(b, x, y, false, false), at+1, columns)
	return term{t.splitAxis(b, product, at, rows), batch + rows + columns}
}

// mergedAxes makes one axis of count, from the first on.
func mergedAxes(b *builder, x value, first, count int) value {
	switch count {
	case 0:
		return b.Unsqueeze(x, []int{first})
	case 1:
		return x
	}
	return b.Flatten(x, first, first+count-1)
}

// splitAxis undoes mergedAxes on x, with the lengths that labels have in t.
func (t term) splitAxis(b *builder, x value, axis int, labels string) value {
	switch len(labels) {
	case 0:
		return b.Squeeze(x, []int{axis})
	case 1:
		return x
	}
	before, after := DimsAt(b, x, AxesBetween(0, axis)...), DimsAt(b, x, AxesBetween(axis+1, len(x.Meta().Dims))...)
	return ReshapeExactly(b, x, b.Concat([]value{before, DimsAt(b, t.value, t.axesOf(labels)...), after}))
}
