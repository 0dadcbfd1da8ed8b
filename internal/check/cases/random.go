package cases

func randomCases() table {
	shapes := func(attrs string) []string {
		return []string{
			"shape=[67]" + attrs,
			"shape={[" + tails + "],[],[3,0],[2,3,5],[2048],[2049],[70001]}" + attrs,
			// These seeds' first words are 0x0000003a and 0xffffffcb.
			"shape=[2] seed={12121362,54414807}" + attrs,
		}
	}
	return table{
		"uniform": append(shapes(""),
			"shape=[1031] min={0,0.7,-1000} max={1,3.3} seed={1,-1}",
			"shape=[1031] min=-1 max=0",
			"shape=[1031] min=16777216 max=16777220",
			"shape=[1031] min=-3e38 max=3e38",
			"shape=[1031] min=-1e308 max=1e308",
			"shape=[1031] min=0 max={1e-6,1e-38,1e-310}",
		),
		"gaussian":                  append(shapes(""), "shape=[1031] mean={0,-7.3} std={0,0.02,60000} seed={1,-1}"),
		"truncated_gaussian_random": append(shapes(""), "shape=[1031] mean={0,-7.3,1000.1} std={0,0.02,300} seed={1,-1}"),
		"randint": append(shapes(" low=3 high=100"),
			"shape=[1031] low={0,-128} high={1,2,127,128}",
			// The first is refused most often among ranges drawn from one word.
			"shape=[5003] low=0 high={16711936,16777216,16777217,3000000000,4294967296}",
			"shape=[1031] low=-2147483648 high={0,2147483648}",
			"shape=[1031] low={-9223372036854775808,-2} high=9223372036854775807",
		),
		"randperm": {"n=67", "n={0..9,128,256,2049}", "only=int32,int64,float32 n={4096,4097," + threaded + "}"},
	}
}
