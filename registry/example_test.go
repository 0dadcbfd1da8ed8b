package registry_test

import (
	"fmt"
	"log"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// The backend with the highest priority wins, unless it has no kernel for the
// call, or the call is too small to be worth sending to its process.
func Example() {
	add := func(dtype attr.DataType) registry.Key { return registry.Key{Op: "add", DType: dtype} }
	table := registry.New(meta.Ops(), []registry.Backend{
		{Name: "portable", Linked: true, Kernels: []registry.Kernel{{Key: add(attr.Float32)}, {Key: add(attr.Int64)}}},
		{Name: "fast", Priority: 100, Kernels: []registry.Kernel{{Key: add(attr.Float32), MinWork: 4096}}},
	})
	entry, err := table.Lookup("add")
	if err != nil {
		log.Fatal(err)
	}
	for _, query := range []registry.Query{
		{DType: attr.Float32, Layout: attr.NCHW, Work: 1_000_000},
		{DType: attr.Float32, Layout: attr.NCHW, Work: 16},
		{DType: attr.Int64, Layout: attr.NCHW, Work: 1_000_000},
	} {
		choice, err := entry.Select(&query)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%d of %v: %s, fallback %t\n", query.Work, query.DType, choice.Kernel.Backend, choice.Fallback)
	}
	// Output:
	// 1000000 of float32: fast, fallback false
	// 16 of float32: portable, fallback false
	// 1000000 of int64: portable, fallback true
}

func ExampleEntry_Explain() {
	kernels := []registry.Kernel{{Key: registry.Key{Op: "relu", DType: attr.Float32}}}
	table := registry.New(meta.Ops(), []registry.Backend{
		{Name: "portable", Linked: true, Kernels: kernels},
		{Name: "fast", Priority: 100, Kernels: kernels, Unavailable: "it is restarting"},
	})
	entry, err := table.Lookup("relu")
	if err != nil {
		log.Fatal(err)
	}
	query := &registry.Query{DType: attr.Float32, Layout: attr.NCHW}
	choice, err := entry.Select(query)
	if err != nil {
		log.Fatal(err)
	}
	for _, candidate := range entry.Explain(query, choice) {
		fmt.Printf("%s: %s\n", candidate.Backend, candidate.Reason)
	}
	// Output:
	// fast: it is restarting
	// portable: it has the highest priority (0) among the backends that fit
}

func ExampleTable_Lookup() {
	_, err := registry.New(meta.Ops(), nil).Lookup("sofmax")
	fmt.Println(err)
	// Output: there is no op "sofmax"; the nearest is softmax
}
