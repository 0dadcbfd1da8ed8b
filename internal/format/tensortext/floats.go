package tensortext

import (
	"math"
	"strconv"
	"strings"

	"github.com/opkit/opkit/attr"
)

// A floatKind describes a floating-point format.
type floatKind struct {
	bits  int
	round func(float64) float64 // to the nearest number of the format
	// From these magnitudes on, numbers get an exponent: in a list, and alone.
	largeInList, largeAlone float64
}

// floatKindOf returns the format of a float dtype, or of each half of a complex one.
func floatKindOf(dtype attr.DataType) floatKind {
	switch dtype {
	case attr.Float16:
		return floatKind{16, func(x float64) float64 { return float64(attr.NewF16(x).Float32()) }, 1e3, 1e3}
	case attr.BFloat16: // NumPy has none; it follows float16.
		return floatKind{16, func(x float64) float64 { return float64(attr.NewBF16(x).Float32()) }, 1e3, 1e3}
	case attr.Float32, attr.Complex64:
		return floatKind{32, func(x float64) float64 { return float64(float32(x)) }, 1e6, 1e6}
	default:
		return floatKind{64, func(x float64) float64 { return x }, 1e8, 1e16}
	}
}

// small is the magnitude below which numbers get an exponent.
const small = 1e-4

// shortest formats x, as 'e' or 'f', with the fewest digits that identify it.
func (k floatKind) shortest(x float64, verb byte) decimal {
	if k.bits >= 32 || x == 0 {
		return parseDecimal(strconv.FormatFloat(x, verb, -1, max(k.bits, 32)))
	}
	for digits := 0; ; digits++ {
		nearest, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', digits, 64), 64)
		// Numbers lie further apart above a power of two than below it, so the
		// next decimal outward may identify x where the nearest does not.
		step := math.Copysign(math.Pow10(int(math.Floor(math.Log10(math.Abs(x))))-digits), x)
		outward, _ := strconv.ParseFloat(strconv.FormatFloat(nearest+step, 'e', digits, 64), 64)
		for _, y := range []float64{nearest, outward} {
			if k.round(y) == x {
				return parseDecimal(strconv.FormatFloat(y, verb, -1, 64))
			}
		}
	}
}

// A decimal is the text of a finite number, in parts.
type decimal struct {
	whole, fraction string
	exponent        string // with its sign; empty if there is none
}

func parseDecimal(text string) (d decimal) {
	text, d.exponent, _ = strings.Cut(text, "e")
	d.whole, d.fraction, _ = strings.Cut(text, ".")
	return d
}

func fixed(x float64, verb byte, places int) decimal {
	return parseDecimal(strconv.FormatFloat(x, verb, places, 64))
}

// nonFinite returns the name of x, or "" if x is finite.
func nonFinite(x float64) string {
	switch {
	case math.IsNaN(x):
		return "nan"
	case math.IsInf(x, 1):
		return "inf"
	case math.IsInf(x, -1):
		return "-inf"
	}
	return ""
}

// formatAlone formats x in full, with the given suffix after a whole number.
func (k floatKind) formatAlone(x float64, wholeSuffix string) string {
	if name := nonFinite(x); name != "" {
		return name
	}
	verb := byte('f')
	if size := math.Abs(x); size != 0 && (size < small || size >= k.largeAlone) {
		verb = 'e'
	}
	d := k.shortest(x, verb)
	if d.fraction != "" {
		d.whole, wholeSuffix = d.whole+"."+d.fraction, ""
	}
	if verb == 'e' {
		return d.whole + "e" + d.exponent
	}
	return d.whole + wholeSuffix
}

// verbFor chooses 'e' if the values are large, small or far apart, or else 'f'.
func (k floatKind) verbFor(values []float64) byte {
	least, most := math.Inf(1), 0.0
	for _, x := range values {
		if x != 0 && nonFinite(x) == "" {
			least, most = min(least, math.Abs(x)), max(most, math.Abs(x))
		}
	}
	if most >= k.largeInList || least < k.round(small) || k.round(most/least) > 1000 {
		return 'e'
	}
	return 'f'
}

// formatAll formats values to one width, with their points in line.
func (k floatKind) formatAll(values []float64, signed bool) []string {
	sign := func(s string) string {
		if signed {
			return withSign(s)
		}
		return s
	}
	verb := k.verbFor(values)
	decimals := make([]decimal, len(values))
	var whole, places, exponent, width int // the widest of each
	for i, x := range values {
		if name := nonFinite(x); name != "" {
			width = max(width, len(sign(name)))
			continue
		}
		d := k.shortest(x, verb)
		if len(d.fraction) > precision {
			d = fixed(x, verb, precision)
			d.fraction = strings.TrimRight(d.fraction, "0")
		}
		decimals[i] = d
		whole, places, exponent = max(whole, len(sign(d.whole))), max(places, len(d.fraction)), max(exponent, len(d.exponent))
	}
	tail := places
	if verb == 'e' {
		tail += len("e") + exponent
	}
	width = max(width, whole+len(".")+tail)

	words := make([]string, len(values))
	for i, d := range decimals {
		word := nonFinite(values[i])
		switch {
		case word != "":
		case verb == 'f':
			word = d.whole + "." + d.fraction + strings.Repeat(" ", places-len(d.fraction))
		default:
			if len(d.fraction) < places {
				d = fixed(values[i], verb, places)
			}
			zeros := strings.Repeat("0", max(exponent-len(d.exponent), 0))
			word = d.whole + "." + d.fraction + "e" + d.exponent[:1] + zeros + d.exponent[1:]
		}
		words[i] = padLeft(sign(word), width)
	}
	return words
}
