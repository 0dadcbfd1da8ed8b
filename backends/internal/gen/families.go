package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

// families lists the kernel families by the name of their output files.
func families() map[string]func(*vm.File) {
	all := map[string]func(*vm.File){}
	all["arith"] = arith
	all["attention"] = attention
	all["cast"] = casts
	all["fill"] = fill
	all["functions"] = functions
	all["functions_wide"] = functionsWide
	all["gemm"] = gemm
	all["gemm_wide"] = gemmWide
	all["norms"] = norms
	all["pick"] = pick
	all["random"] = random
	all["search"] = searches
	all["softmax"] = softmaxes
	all["sums"] = sums
	all["transpose"] = transposes
	all["window"] = windows
	return all
}
