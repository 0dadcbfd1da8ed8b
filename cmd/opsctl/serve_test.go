//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/onnxtext"
	"github.com/opkit/opkit/internal/check/testplugin"
	"github.com/opkit/opkit/internal/format/inference"
)

// served is a running opsctl serve.
type served struct {
	serveJSON
	log string // the file with its standard error
}

// startServing also checks, when the test ends, that SIGTERM stops the server cleanly.
func startServing(t *testing.T, backends string, args ...string) served {
	s := served{log: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(s.log)
	failOn(t, err)
	defer log.Close()
	command := exec.Command(filepath.Join(built, "opsctl"), append([]string{"serve", "--json", "--listen", "127.0.0.1:0", "--timeout", "1h"}, args...)...)
	command.Env, command.Stderr = append(environment(), "OPKIT_BACKEND_PATH="+backends), log
	stdout, err := command.StdoutPipe()
	failOn(t, err)
	failOn(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		if err := command.Wait(); err != nil || t.Failed() {
			t.Errorf("the server ended with %v, and logged:\n%s", err, s.logged())
		}
	})
	if err := json.NewDecoder(stdout).Decode(&s.serveJSON); err != nil || s.Address == "" {
		t.Fatalf("the server did not start: %v", err)
	}
	return s
}

func (s served) logged() string {
	text, _ := os.ReadFile(s.log)
	return string(text)
}

func failOn(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// putModel writes a model in one step.
func putModel(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name+".onnx")
	failOn(t, os.WriteFile(path+".tmp", onnxtext.Model("opset 14\n"+text), 0o600))
	failOn(t, os.Rename(path+".tmp", path))
	return path
}

func TestServeWithTritonClient(t *testing.T) {
	if out, err := exec.Command("python3", "-c", "import pytest, tritonclient.http").CombinedOutput(); err != nil && os.Getenv("CI") != "" {
		t.Fatalf("%v\n%s", err, out)
	} else if err != nil {
		t.Skipf("it needs python3 with the packages in .ci/requirements.txt: %v\n%s", err, out)
	}
	t.Parallel()
	dir := t.TempDir()
	paddle, _ := filepath.Abs("../../paddle/testdata/layers/encoder")
	shell(t, dir, `opsctl run "$PADDLE/model.json" ids="$PADDLE/0/inputs.npz" -o 0.npy`, "PADDLE="+paddle)
	args := []string{
		"--max-body", "4MiB", "paddle=" + filepath.Join(paddle, "model.json"),
		putModel(t, dir, "pair", "input a float32[n,2]\ninput b float32[n,2]\nsum = Add a b\nproduct = Mul a b\noutput sum\noutput product"),
	}
	for _, dtype := range slices.DeleteFunc(attr.DataTypes(), attr.DataType.IsComplex) {
		args = append(args, putModel(t, dir, dtype.String(), fmt.Sprintf("input x %v[n]\ny = Identity x\noutput y", dtype)))
	}
	client := exec.Command("python3", "-B", "-m", "pytest", "--quiet", "-p", "no:cacheprovider", "testdata/serve")
	client.Env = append(os.Environ(), "SERVER="+startServing(t, built, args...).Address, "PADDLE="+paddle, "WANT="+dir)
	if out, err := client.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

const loadSide = 192 // of a matrix whose square repays crossing into a plugin

func squaringModel(offset int) string {
	return fmt.Sprintf("input x float32[%d,%[1]d]\nsquare = MatMul x x\ny = Add square float32:%d\noutput y", loadSide, offset)
}

// askOffset sends a matrix full of value, and returns the offset of the squaringModel that answered.
func (s served) askOffset(value float32) (int, error) {
	x := slices.Repeat([]float32{value}, loadSide*loadSide)
	request, _ := http.NewRequest(http.MethodPost, "http://"+s.Address+"/v2/models/m/infer", bytes.NewReader(attr.Bytes(x)))
	request.Header.Set(inference.LengthHeader, "0")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("%s, with %.500q and the error %w", response.Status, body, err)
	}
	length, _ := strconv.Atoi(response.Header.Get(inference.LengthHeader))
	y := attr.Elements[float32](bytes.Clone(body[length:]))
	if len(y) != len(x) || slices.Min(y) != slices.Max(y) {
		return 0, fmt.Errorf("got %d elements, which are not all the same", len(y))
	}
	return int(y[0] - value*value*loadSide), nil
}

// callsOn reads from /metrics how many calls a backend has served.
func (s served) callsOn(t *testing.T, backend string) (calls float64) {
	response, err := http.Get("http://" + s.Address + "/metrics")
	failOn(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	failOn(t, err)
	for _, line := range regexp.MustCompile(`opkit_calls_total\{.*backend="`+backend+`".*\} (\S+)`).FindAllSubmatch(text, -1) {
		n, _ := strconv.ParseFloat(string(line[1]), 64)
		calls += n
	}
	return calls
}

// pids gives the process of each version of a backend that has served, from the log.
func (s served) pids(backend string) (pids []int) {
	for _, line := range regexp.MustCompile(`(?:loaded|restarted|replaced).* backend=`+backend+` .*pid=(\d+)`).FindAllStringSubmatch(s.logged(), -1) {
		pid, _ := strconv.Atoi(line[1])
		pids = append(pids, pid)
	}
	return pids
}

func TestServeFailsNoRequestWhileBackendsAndModelsChange(t *testing.T) {
	needVector(t)
	const callers, rounds = 8, 4
	dir := t.TempDir()
	program, err := os.ReadFile(filepath.Join(built, "opkit-backend-"+vector))
	failOn(t, err)
	testplugin.Put(t, dir, vector, program)
	s := startServing(t, dir, putModel(t, dir, "m", squaringModel(0)))

	var written, answering, answers atomic.Int64 // the first two are offsets
	var done atomic.Bool
	var load sync.WaitGroup
	defer load.Wait()
	defer done.Store(true)
	for caller := range callers {
		load.Go(func() {
			for least := 0; !done.Load(); answers.Add(1) {
				offset, err := s.askOffset(float32(caller + 1))
				if err != nil || offset < least || offset > int(written.Load()) {
					t.Errorf("got the offset %d after %d, and the error %v", offset, least, err)
					return
				}
				least = offset
				answering.Store(int64(offset))
			}
		})
	}
	await := func(happened func() bool) {
		for ; !happened(); time.Sleep(5 * time.Millisecond) {
			if t.Failed() {
				t.FailNow()
			}
		}
	}
	// Each fault meets a backend that is serving, and is over when another process is.
	cause := func(fault func(pid int)) {
		calls := s.callsOn(t, vector)
		await(func() bool { return s.callsOn(t, vector) > calls+4*callers })
		before := s.pids(vector)
		fault(before[len(before)-1])
		await(func() bool { return len(s.pids(vector)) > len(before) })
	}
	for round := 1; round <= rounds; round++ {
		written.Store(int64(round))
		putModel(t, dir, "m", squaringModel(round))
		cause(func(pid int) { failOn(t, syscall.Kill(pid, syscall.SIGKILL)) })
		cause(func(int) { testplugin.Put(t, dir, vector, append(program, strings.Repeat(" ", round)...)) })
		await(func() bool { return answering.Load() == int64(round) })
	}
	t.Logf("%d requests met %d kills, and as many new backends and models", answers.Load(), rounds)
}
