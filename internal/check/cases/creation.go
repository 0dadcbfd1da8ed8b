package cases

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
		"arange": {
			"start=3 end=70",
			"start={0,100} end={0,7,127} step={1,3,-1,-7}",
			"start=-1.5 end=2 step={0.1,0.25}",
			"start=9223372036854775800 end=9223372036854775807 step=2",
			"start=0 end=" + threaded,
		},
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
