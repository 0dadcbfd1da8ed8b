package cases

import (
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
)

const (
	// tails are lengths around every vector width and unrolling.
	tails = "{0..9,15,16,17,31,32,33,63,64,65,127,128,129,255,257,1031}"
	// threaded is an odd length that is cut into several pieces.
	threaded = "150001"
)

// unaryLines are the cases of an elementwise op of x. The suffix follows x's
// shape: a domain, attributes, or both.
func unaryLines(suffix string) []string {
	return []string{
		"x=[67]" + suffix,
		"x=[" + tails + "]" + suffix,
		"x={[],[3,0,2],[2,3,5],[2,3,4,5]@NHWC}" + suffix,
		"x=[" + threaded + "]" + suffix,
	}
}

// binaryLines are the cases of an elementwise op of x and y, which broadcast.
// The suffix follows y's shape.
func binaryLines(suffix string) []string {
	return []string{
		"x=[67] y=[67]" + suffix,
		"N=" + tails + " x=[$N] y=[$N]" + suffix,
		"S={[],[3,0,2],[2,3,4,5]@NHWC,[2,1,2,1,2,1,2,1,2]} x=$S y=$S" + suffix,
		"N={1,7,37} x=[3,$N] y={[],[$N],[3,1],[2,1,1]}" + suffix,
		"N={7,37} x={[],[$N],[3,1]} y=[3,$N]" + suffix,
		"x=[2,1,5,1] y=[3,1,9]" + suffix,
		"x=[0,5] y=[5]" + suffix,
		"x=[" + threaded + "] y=[" + threaded + "]" + suffix,
		"only=float32,float64,int32 x=[301,499] y={[],[499],[301,1]}" + suffix,
	}
}

// The larger cases are for the dtypes that have loops of their own.
const (
	wide   = "only=float32,float64 "
	single = "only=float32 "
)

// eachElementSize limits a large case of an op that only moves elements.
const eachElementSize = "only=uint8,float32,complex128 "

func everyDType() string {
	var names []string
	for _, dtype := range attr.DataTypes() {
		names = append(names, dtype.String())
	}
	return "{" + strings.Join(names, ",") + "}"
}

// specialUnary is unaryLines with special values too, and more lines.
func specialUnary(more ...string) []string {
	return slices.Concat(unaryLines(""), []string{"x=[259]~special"}, more)
}

// functionLines reach where a function saturates, underflows and overflows.
func functionLines(domain, attrs string) []string {
	return append(unaryLines(domain+attrs), "x=[259]~special"+attrs, "x=[2053]{~-0.001..0.001,~-1..1,~-6..6,~-20..20,~-110..110}"+attrs)
}

func specialPairs() []string {
	return []string{"N={5,1031} x=[$N]~special y=[$N]~special", "x=[67,1]~special y=[67]~special", "x=[67]~special y=[67,1]~special"}
}

// comparingLines are binaryLines with special values and ties too.
func comparingLines() []string {
	return slices.Concat(binaryLines(""), specialPairs(), []string{"x=[259]~ties y=[259]~ties"})
}
