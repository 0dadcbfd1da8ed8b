package cases

import (
	"strings"

	"github.com/opkit/opkit/attr"
)

// fillValues include some that only one kind of dtype takes.
const fillValues = "{0,1,-3,0.3,-0.0,nan,-inf,1-2j,9223372036854775807,18446744073709551615}"

func creationCases() table {
	like := func(value string) []string {
		return []string{
			"x=[67]" + value,
			"x={[],[3,0],[1031],[2,3,4,5]@NHWC,[" + threaded + "]}" + value,
			"x=[2,3,4,5] layout=NHWC" + value,
			"x={bool,complex128}[33] dtype=" + everyDType() + value,
		}
	}
	triangle := func(rows, cols string) []string {
		line := func(r, c, offset string) string { return rows + "=" + r + " " + cols + "=" + c + " offset=" + offset }
		return []string{
			line("9", "7", "1"),
			line("{0,1,5}", "{0,1,6}", "{-6,-2,0,2,7}"),
			line("{37,100}", "67", "{-9223372036854775808,-30,0,30,9223372036854775807}"),
			line("401", "433", "{-9,9}"),
			line("70001", "{1,2}", "{-3,-69000}"),
			line("2", "70001", "{3,69000}"),
		}
	}
	return table{
		"full":           {"shape=[67] value=" + fillValues, "shape=[" + tails + "] value=1", "shape={[],[3,0],[2,3,5],[300007]} value={0,1}", "shape=[2,3,4,5] value=1 layout=NHWC"},
		"empty":          {"shape={[67],[],[3,0],[2,3,5],[300007]}"},
		"full_like":      append(like(" value=1"), "x=[67] value="+fillValues),
		"ones_like":      like(""),
		"zeros_like":     like(""),
		"set_constant":   append(unaryLines(" value=1"), "x=[67] value="+fillValues),
		"assign_value":   {"shape=[2,3] values=[1,0,0,1,1,0]", "shape={[],[1]} values=[" + fillValues + "]", "shape=[0,2] values=[]"},
		"full_int_array": {"value={[1,0,1],[],[2,-3,100],[9223372036854775807]}"},
		"eye":            {"num_rows={7,0,1,33} num_columns={-1,0,1,5,67}", "num_rows={301,523} num_columns=517", "num_rows=70001 num_columns=2", "num_rows=2 num_columns=70001"},
		"tril_indices":   triangle("rows", "cols"),
		"triu_indices":   triangle("row", "col"),
	}
}

func transformCases() table {
	return table{
		"cast": {
			"x=[67] dtype=" + everyDType(),
			"x=[1031]{~special,~-300..300} dtype=" + everyDType(),
			"x={[" + tails + "],[],[3,0,2],[2,3,4,5]@NHWC,[" + threaded + "]} dtype={float16,bfloat16,float32}",
			"only=float32,float64 x=:[65519.99,65520,2049,2051,257,259,2.98e-8,2.99e-8,2147483520,2147483648,-2147483904,9.3e18,1.9e19] dtype=" + everyDType(),
		},
		"transpose": {
			"x=[19,37] perm=[1,0]",
			"x=[{1,2,3,4,8,17,32,67},{1,3,8,16,33,64}] perm=[-1,0]",
			"x=[] perm=[]",
			"x=[5] perm=[0]",
			"x={[3,0,2],[5,1,7],[9,18,35]} perm={[0,1,2],[0,2,1],[1,0,2],[1,2,0],[2,0,1],[2,1,0]}",
			"x=[2,19,5,9] perm={[0,2,3,1],[0,3,1,2],[0,2,1,3],[3,2,1,0]}",
			"x=[2,3,2,1,2,3,2,2,3] perm={[8,7,6,5,4,3,2,1,0],[4,5,0,1,8,2,3,6,7]}",
			"x={[301,499],[3,50021],[50021,3],[256,512]} perm=[1,0]",
			"x=[37,41,103] perm={[1,0,2],[0,2,1],[2,1,0]}",
		},
		"transfer_layout": {
			"x={[2,19,5,7],[1,3,9,9],[2,0,3,3],[3,32,41,37]}{@NCHW,@NHWC} layout={NHWC,NCHW}",
			"x=[2,9,3,4,5]{@NCDHW,@NDHWC} layout={NDHWC,NCDHW}",
		},
		"rowwise_add": {
			"N={37,0,1,3,8,64,1031} x=[{5,0,1},$N] vec=[$N]",
			"x=[3,4,5]~special vec={[20],[4,5],[2,10]}~special",
			"x=[9] vec={[],[1]}",
			"x=[301,499] vec=[499]",
			"x=[50021,3] vec=[3]",
			"x=[2,70001] vec=[70001]",
		},
	}
}

func everyDType() string {
	var names []string
	for _, dtype := range attr.DataTypes() {
		names = append(names, dtype.String())
	}
	return "{" + strings.Join(names, ",") + "}"
}
