package main

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/opkit/opkit"
)

//go:embed *.py
var scripts embed.FS

// heldSuffix marks a contender that may not use AVX-512.
const heldSuffix = " (AVX2)"

func pythonLibraries() []string { return []string{"NumPy", "PyTorch", "Paddle", "ONNX Runtime"} }

// python is one library in a process of its own. The process is stopped
// between requests, so its threads cannot spin while another is timed.
type python struct {
	name, version string
	process       *exec.Cmd
	requests      *json.Encoder
	replies       *json.Decoder
}

// pythons is all the peers, and the folder through which tensors reach them.
type pythons struct {
	all    []*python
	folder string
}

// startLibraries starts the peers for single ops.
func (s *session) startLibraries() (*pythons, error) {
	names := pythonLibraries()
	if s.hasAVX512() {
		// ONNX Runtime has no such switch.
		names = append(names, "NumPy"+heldSuffix, "PyTorch"+heldSuffix, "Paddle"+heldSuffix)
	}
	return s.startPythons("peers.py", names...)
}

func (s *session) startPythons(script string, names ...string) (*pythons, error) {
	folder, err := os.MkdirTemp("", "opkit-bench-")
	if err != nil {
		return nil, err
	}
	peers := &pythons{folder: folder}
	if s.python == "" {
		return peers, nil
	}
	err = os.CopyFS(folder, scripts)
	for _, name := range names {
		if err == nil {
			err = peers.start(s, script, name)
		}
	}
	for _, p := range peers.all {
		if err == nil {
			err = p.ask(map[string]any{"do": "version"}, &p.version)
		}
	}
	if err != nil {
		peers.close()
		return nil, err
	}
	return peers, nil
}

func (peers *pythons) start(s *session, script, name string) error {
	library, held := strings.CutSuffix(name, heldSuffix)
	process := exec.CommandContext(s.ctx, s.python, filepath.Join(peers.folder, script), library, fmt.Sprint(s.threads))
	process.Env, process.Stderr = peerEnvironment(s.threads, held), os.Stderr
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	peers.all = append(peers.all, &python{name: name, process: process, requests: json.NewEncoder(in), replies: json.NewDecoder(out)})
	return nil
}

// peerEnvironment drops whatever tuning the user's environment has.
func peerEnvironment(threads int, held bool) []string {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		family, _, _ := strings.Cut(pair, "_")
		return slices.Contains([]string{"OPENBLAS", "MKL", "OMP", "GOMP", "KMP", "NPY", "ATEN", "ONEDNN", "DNNL", "GLIBC", "MALLOC"}, family)
	})
	// Like opkit's arena, malloc keeps its pages. An op with no out= would otherwise be timed faulting them in.
	env = append(env, "GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=268435456:glibc.malloc.hugetlb=1")
	env = append(env, "ORT_DISABLE_TELEMETRY=1")
	for _, family := range []string{"OMP", "MKL", "OPENBLAS"} {
		env = append(env, fmt.Sprintf("%s_NUM_THREADS=%d", family, threads))
	}
	if held {
		env = append(env, "NPY_DISABLE_CPU_FEATURES=X86_V4 AVX512_ICL AVX512_SPR", "OPENBLAS_CORETYPE=Haswell",
			"ATEN_CPU_CAPABILITY=avx2", "MKL_ENABLE_INSTRUCTIONS=AVX2", "ONEDNN_MAX_CPU_ISA=AVX2")
	}
	return env
}

func (peers *pythons) close() {
	for _, p := range peers.all {
		end(p.process)
	}
	_ = os.RemoveAll(peers.folder)
}

// versions lists Go's and the libraries'.
func (peers *pythons) versions() string {
	versions := []string{runtime.Version()}
	for _, p := range peers.all {
		library, _, _ := strings.Cut(strings.TrimSuffix(p.name, heldSuffix), ",")
		if version := library + " " + p.version; !slices.Contains(versions, version) {
			versions = append(versions, version)
		}
	}
	return strings.Join(versions, ", ")
}

func (p *python) ask(request map[string]any, reply any) error {
	if err := p.process.Process.Signal(syscall.SIGCONT); err != nil {
		return err
	}
	if err := errors.Join(p.requests.Encode(request), p.replies.Decode(reply)); err != nil {
		return fmt.Errorf("%s did not answer: %w", p.name, err)
	}
	return p.process.Process.Signal(syscall.SIGSTOP)
}

// enter adds the peers that can do w to the field, on copies of j's inputs.
func (peers *pythons) enter(f *field, w workload, j *job) error {
	if len(peers.all) == 0 {
		return nil
	}
	inputs := []any{}
	for i, t := range j.in {
		path := filepath.Join(peers.folder, fmt.Sprint("input", i))
		if err := writeRaw(path, t); err != nil {
			return err
		}
		defer os.Remove(path)
		inputs = append(inputs, map[string]any{"path": path, "shape": t.Shape()})
	}
	request := map[string]any{"do": "prepare", "op": w.op, "dims": w.dims, "dtype": w.dtype.String(), "inputs": inputs, "shape": j.out.Shape()}
	for _, p := range peers.all {
		var able bool
		if err := p.ask(request, &able); err != nil {
			return err
		}
		if able {
			*f = append(*f, p.contender(filepath.Join(peers.folder, "result")))
		}
	}
	return nil
}

func (p *python) contender(resultPath string) contender {
	return contender{
		name: p.name,
		peer: true,
		time: func(turn, pause time.Duration) (ns float64, err error) {
			err = p.ask(map[string]any{"do": "time", "turn": turn.Seconds(), "pause": pause.Seconds()}, &ns)
			return ns, err
		},
		result: func() ([]byte, error) {
			if err := p.ask(map[string]any{"do": "save", "path": resultPath}, new(any)); err != nil {
				return nil, err
			}
			defer os.Remove(resultPath)
			return os.ReadFile(resultPath)
		},
		release: func() { _ = p.ask(map[string]any{"do": "release"}, new(any)) },
	}
}

// writeRaw saves a tensor's bytes alone, for a peer to read.
func writeRaw(path string, t *opkit.Tensor) error {
	var writeErr error
	readErr := t.ReadBytes(func(data []byte) { writeErr = os.WriteFile(path, data, 0o600) })
	return errors.Join(readErr, writeErr)
}
