package tensorio_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/tensorio"
)

func Example() {
	if err := saveAndLoad(); err != nil {
		fmt.Println(err)
	}
	// Output:
	// weight float32 [2 3]
	// [[1.  2.  3. ]
	//  [4.  5.  6.5]]
}

func saveAndLoad() error {
	rt, err := opkit.Open(context.Background())
	if err != nil {
		return err
	}
	defer rt.Close()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	weight, err := opkit.FromSlice(rt, []float32{1, 2, 3, 4, 5, 6.5}, 2, 3)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, "model.safetensors")
	if err := tensorio.SaveAll(path, map[string]*opkit.Tensor{"weight": weight}); err != nil {
		return err
	}

	tensors, err := tensorio.LoadAll(rt, path)
	if err != nil {
		return err
	}
	for name, t := range tensors {
		fmt.Println(name, t.DType(), t.Shape())
		fmt.Println(t)
	}
	return nil
}

// A File tells what it holds, and loads only what is asked for.
func ExampleFile() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()
	s := rt.NewScope(ctx)
	defer s.Close()

	var archive bytes.Buffer
	s.Fail(tensorio.Write(&archive, tensorio.NPZ, map[string]*opkit.Tensor{"weight": s.Eye(2), "bias": s.Tensor([]float32{1, 2})}))
	file, err := tensorio.NewFile(bytes.NewReader(archive.Bytes()), int64(archive.Len()))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(file.List())
	fmt.Println(s.Own(file.Load(rt, "bias")), s.Err())
	// Output:
	// [{bias float32 [2]} {weight float32 [2 2]}] <nil>
	// [1. 2.] <nil>
}
