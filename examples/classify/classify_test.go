package main

import (
	"bytes"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/examples/internal/modeltest"
	"github.com/opkit/opkit/tensorio"
)

const tiny = "--model=testdata/basic"

type result struct {
	Top    []guess
	Logits []float32
	Median float64 `json:"median_ns"`
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T) *opkit.Runtime {
	rt := must(opkit.Open(t.Context(), opkit.WithBackendFolders()))
	t.Cleanup(func() { _ = rt.Close() })
	return rt
}

func save(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// waves saves the input that testdata/make_reference.py gives the models.
func waves(t *testing.T, channels, height, width int) string {
	values := make([]float32, channels*height*width)
	for i := range values {
		values[i] = float32(2 * math.Sin(float64(i)*0.37))
	}
	path := filepath.Join(t.TempDir(), "waves.npy")
	if err := tensorio.Save(path, must(opkit.FromSlice(open(t), values, channels, height, width))); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLogitsMatchPyTorch(t *testing.T) {
	for _, name := range []string{"basic", "bottleneck"} {
		got := modeltest.RunJSON[result](t, newApp().Command, "--model", "testdata/"+name, waves(t, 3, 70, 45))
		modeltest.CheckNear(t, got.Logits, modeltest.ReadJSON[[]float32](t, "testdata/"+name+".json"), 1e-4)
	}
}

func TestRealResNet18(t *testing.T) {
	modeltest.NeedRealModels(t)
	got := modeltest.RunJSON[result](t, newApp().Command, waves(t, 3, 224, 224))
	modeltest.CheckNear(t, got.Logits, modeltest.ReadJSON[[]float32](t, "testdata/resnet18.json"), 1e-3)
}

func TestImagesBecomeWhatTimmSees(t *testing.T) {
	rt, c := open(t), must(readConfig(os.DirFS("testdata/basic")))
	tensors := must(tensorio.LoadAll(rt, "testdata/images.safetensors"))
	for _, file := range must(os.ReadDir("testdata/images")) {
		t.Run(file.Name(), func(t *testing.T) {
			picture := must(decodeImage(must(os.ReadFile("testdata/images/"+file.Name())), func(err error) { t.Error(err) }))
			want := must(opkit.Values[float32](must(rt.Cast(t.Context(), tensors[file.Name()], attr.Float32))))
			// Decoders and filters round differently: allow 4 of the 255 levels, and float16's rounding.
			modeltest.CheckNear(t, c.Image.apply(picture), want, 4/(255*0.224)+1e-3)
		})
	}
}

func TestDamagedMetadataCostsOnlyAWarning(t *testing.T) {
	data := bytes.Replace(must(os.ReadFile("testdata/images/turned6.jpg")), []byte("Exif\x00\x00MM"), []byte("Exif\x00\x00??"), 1)
	if status, stdout, stderr := modeltest.Run(t, newApp().Command, tiny, save(t, data)); status != 0 || stdout == "" || stderr == "" {
		t.Errorf("got status %d, %q and %q", status, stdout, stderr)
	}
}

func TestTopClassesHaveTheirLabels(t *testing.T) {
	labels := save(t, []byte("\uFEFFa\r\nb\r\nc\r\nd\r\ne\r\nf\r\ng\r\n"))
	for _, size := range []image.Point{{1, 1}, {20000, 1}} {
		var file bytes.Buffer
		if err := png.Encode(&file, image.NewGray(image.Rectangle{Max: size})); err != nil {
			t.Fatal(err)
		}
		got := modeltest.RunJSON[result](t, newApp().Command, tiny, "--top", "9", "--labels", labels, save(t, file.Bytes()))
		best := slices.Index(got.Logits, slices.Max(got.Logits))
		if len(got.Top) != 7 || got.Top[0].Class != best || got.Top[0].Label != string(rune('a'+best)) {
			t.Errorf("%v: got %+v", size, got)
		}
	}
}

func TestBench(t *testing.T) {
	if got := modeltest.RunJSON[result](t, newApp().Command, tiny, "--bench", "--batch", "2", "--duration", "1ms"); got.Median <= 0 {
		t.Errorf("got %+v", got)
	}
}

func TestFailures(t *testing.T) {
	const photo = "testdata/images/rgb.jpg"
	modeltest.CheckFailure(t, newApp().Command, 2, "one image", tiny)
	modeltest.CheckFailure(t, newApp().Command, 1, "not a JPEG", tiny, "main.go")
	modeltest.CheckFailure(t, newApp().Command, 1, "damaged", tiny, save(t, must(os.ReadFile(photo))[:900]))
	modeltest.CheckFailure(t, newApp().Command, 1, "[3, height, width]", tiny, waves(t, 8, 8, 3))
	contradictory := t.TempDir()
	for _, name := range []string{configFile, "model.safetensors"} {
		data := regexp.MustCompile(`"num_classes": *7`).ReplaceAll(must(os.ReadFile("testdata/basic/"+name)), []byte(`"num_classes": 8`))
		if err := os.WriteFile(filepath.Join(contradictory, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	modeltest.CheckFailure(t, newApp().Command, 1, "fc.weight", "--model", contradictory, photo)
	modeltest.CheckFailure(t, newApp().Command, 1, "plain ResNets", "--model=../../embedder/testdata/bert", photo)
}
