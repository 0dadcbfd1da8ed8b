package server

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/onnxtext"
	"github.com/opkit/opkit/internal/format/inference"
	"github.com/opkit/opkit/onnx"
)

func TestAnswersAndRefusals(t *testing.T) {
	f := start(t, Config{})
	changed := func(from, to string) string { return strings.Replace(oneIndex, from, to, 1) }
	for _, c := range []struct {
		path, body string
		status     int
		part       string
	}{
		{inferPath, changed("{", `{"id":"a",`), 200, `{"model_name":"m","model_version":"1","id":"a","outputs":[{"name":"y","datatype":"INT64","shape":[1],"data":[10]}]}`},
		{"/v2/models/m/versions/1/infer", oneIndex, 200, `"data":[10]`},
		{"/v2/models/m", "", 200, `"inputs":[{"name":"x","datatype":"INT64","shape":[-1]}]`},
		{"/v2/models/m/versions/2/ready", "", 404, `has no version \"2\"`},
		{"/v2/models/other/infer", oneIndex, 404, `no model \"other\"; the server has \"m\"`},
		{"/v1/models", "", 404, `{"error":"there is nothing at`},
		{inferPath, "", 405, "want POST"},
		{inferPath, `{}`, 400, `input \"x\" is missing`},
		{inferPath, changed(`"x"`, `"z"`), 400, `input \"z\"`},
		{inferPath, changed("INT64", "INT32"), 400, "got int32[1]; want int64[-1]"},
		{inferPath, changed(`"shape":[1]`, `"shape":[1,1]`), 400, "got int64[1,1]"},
		{inferPath, changed(`"data":[1]`, `"data":[0.5]`), 400, `input \"x\": element 0`},
		{inferPath, changed(`"data":[1]`, `"data":[7]`), 400, "out of range"},
		{inferPath, changed("{", `{"outputs":[{"name":"z"}],`), 400, `no output \"z\"; the model gives \"y\"`},
		{inferPath, changed("{", `{"outputs":[{"name":"y"},{"name":"y"}],`), 400, "asked for twice"},
	} {
		f.expect(f.ask(c.path, c.body), c.status, c.part)
	}
	f.expect(f.ask(inferPath, "\x01\x00\x00\x00\x00\x00\x00\x00", inference.LengthHeader, "0"), 200, `"binary_data_size":8}}]}`+"\x0a\x00")
	f.expect(f.ask(inferPath, oneIndex, "Content-Encoding", "br"), 415, "want gzip")
	f.expect(f.ask(inferPath, oneIndex, "Content-Encoding", "gzip"), 400, "gzip: invalid header")
	f.expect(f.ask("/metrics", ""), 200, `opkit_serve_requests_total{code="400",model="m"} 9`)

	until(func() bool { return len(f.model.queue.places) == 0 })
	f.closeModels()
	if held, memory := f.bodies.held.Load(), f.rt.Stats().Memory; held != 0 || memory.InUse != 0 {
		t.Errorf("the requests left %d bytes of bodies, and %+v", held, memory)
	}
}

// begin sends the headers of a request, and leaves its body to the caller.
func (c client) begin(length int) (body io.Writer, answer func() string) {
	conn := must(net.Dial("tcp", c.address))
	c.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n", inferPath, length)
	return conn, func() string { return textOf(http.ReadResponse(bufio.NewReader(conn), nil)) }
}

func TestLimitsOnSize(t *testing.T) {
	f := start(t, Config{MaxBody: 8 << 20, MaxQueue: 8})
	atLimit := oneIndex + strings.Repeat(" ", f.MaxBody-len(oneIndex))
	f.expect(f.ask(inferPath, atLimit), 200, "[10]")

	_, answer := f.begin(f.MaxBody + 1) // it is refused with none of it sent
	f.expect(answer(), 413, "--max-body")
	body, answer := f.begin(2 * f.MaxBody) // and a client that first sends it all learns why
	must(io.WriteString(body, atLimit+atLimit))
	f.expect(answer(), 413, "--max-body")
	chunked := io.MultiReader(strings.NewReader(atLimit + " "))
	f.expect(textOf(http.Post("http://"+f.address+inferPath, "", chunked)), 413, "--max-body")

	var packed strings.Builder
	packer := gzip.NewWriter(&packed)
	must(io.WriteString(packer, atLimit+" "))
	must(0, packer.Close())
	f.expect(f.ask(inferPath, packed.String(), "Content-Encoding", "gzip"), 413, "--max-body")

	const overBudget = 3 << 20
	f.expect(f.ask(inferPath, fmt.Sprintf(`{"inputs":[{"name":"x","datatype":"INT64","shape":[%d],"data":[0%s]}]}`,
		overBudget, strings.Repeat(",0", overBudget-1))), 413, "budget")

	f.bodies.held.Add(f.bodies.maxSum)
	f.expect(f.ask(inferPath, oneIndex), 503, "already holds")
}

func TestAFullQueueRefusesAtOnce(t *testing.T) {
	f := start(t, Config{MaxQueue: 2})
	var waiting sync.WaitGroup
	must(0, f.model.queue.inTurn(t.Context(), func() error {
		for range 3 {
			waiting.Go(func() { f.expect(f.ask(inferPath, oneIndex), 200, "[10]") })
		}
		until(func() bool { return len(f.model.queue.places) == 3 })
		f.expect(f.ask(inferPath, oneIndex), 503, "--max-queue")
		f.expect(f.ask("/v2/health/ready", ""), 200, "true")
		return nil
	}))
	waiting.Wait()
}

func TestASlowClientHoldsUpNoRun(t *testing.T) {
	f := start(t, Config{MaxQueue: 1})
	body, answer := f.begin(len(oneIndex))
	until(func() bool { return len(f.model.queue.places) == 1 })
	f.expect(f.ask(inferPath, oneIndex), 200, "[10]")
	must(io.WriteString(body, oneIndex))
	f.expect(answer(), 200, "[10]")
}

func TestTimeoutEndsAWaitAndARun(t *testing.T) {
	f := start(t, Config{Timeout: 20 * time.Millisecond, MaxQueue: 8})
	must(0, f.model.queue.inTurn(t.Context(), func() error {
		f.expect(f.ask(inferPath, oneIndex), 503, "--timeout")
		return nil
	}))
	f.model.replace(must(onnx.LoadBytes(t.Context(), f.rt, onnxtext.Model(`opset 13
		input x int64[1]
		y = Loop int64:9000000000000000000 bool:true x body={
			input turn int64[]
			input going bool[]
			input sum int64[1]
			next = Add sum x
			output going
			output next
		}
		output y`))))
	f.expect(f.ask(inferPath, oneIndex), 503, "--timeout")
}

func TestTimeoutEndsAnUpload(t *testing.T) {
	rt, config := setUp(t, Config{Timeout: 20 * time.Millisecond})
	c, ready, stop := serve(t, rt, config)
	<-ready
	_, answer := c.begin(100)
	c.expect(answer(), 408, "--timeout")
	must(0, stop())
}

func TestLiveButNotReadyWhileLoading(t *testing.T) {
	rt, config := setUp(t, Config{})
	proceed := make(chan struct{})
	config.Models[0].Load = func(ctx context.Context, rt *opkit.Runtime, path string) (*opkit.Program, error) {
		<-proceed
		return onnx.LoadFile(ctx, rt, path)
	}
	c, ready, stop := serve(t, rt, config)
	c.expect(c.ask("/v2/health/live", ""), 200, "true")
	c.expect(c.ask("/v2/health/ready", ""), 503, "still loading")
	c.expect(c.ask("/v2/models/m/ready", ""), 503, "still loading")
	c.expect(c.ask(inferPath, oneIndex), 503, "still loading")
	close(proceed)
	<-ready
	c.expect(c.ask("/v2/health/ready", ""), 200, "true")
	c.expect(c.ask("/v2/models/m/ready", ""), 200, "true")
	must(0, stop())
}

func TestAStopAnswersRequestsInFlight(t *testing.T) {
	rt, config := setUp(t, Config{})
	c, ready, stop := serve(t, rt, config)
	<-ready
	body, answer := c.begin(len(oneIndex))
	until(func() bool { return strings.Contains(c.ask("/metrics", ""), `in_flight{model="m"} 1`) })
	stopped := make(chan error)
	go func() { stopped <- stop() }()
	until(func() bool { return !strings.HasPrefix(c.ask("/v2/health/ready", ""), "200") })
	must(io.WriteString(body, oneIndex))
	c.expect(answer(), 200, "[10]")
	must(0, <-stopped)
}

func TestAModelFollowsItsFiles(t *testing.T) {
	f := start(t, Config{MaxQueue: 8})
	after := func(polls int, want string) {
		t.Helper()
		for range polls {
			f.poll(t.Context(), f.model)
		}
		f.expect(f.ask(inferPath, oneIndex), 200, want)
	}
	writeModel(f.model.Path, 20)
	after(1, "[10]") // it may still be being written
	after(1, "[20]")
	must(0, os.WriteFile(f.model.Path, []byte("damaged"), 0o600))
	after(5, "[20]")
	must(0, os.Remove(f.model.Path))
	after(5, "[20]")
	writeModel(f.model.Path, 30)
	after(2, "[30]")
	must(0, os.WriteFile(f.model.Weights[0], nil, 0o600))
	after(5, "[30]")
	f.expect(f.ask("/metrics", ""), 200, `outcome="loaded"} 3`)
	f.expect(f.ask("/metrics", ""), 200, `outcome="refused"} 2`)

	f.model.Load = func(ctx context.Context, rt *opkit.Runtime, path string) (*opkit.Program, error) {
		defer writeModel(path, 50)
		f.model.Load = onnx.LoadFile
		return onnx.LoadFile(ctx, rt, path)
	}
	writeModel(f.model.Path, 40)
	after(2, "[30]") // it changed while it was being read
	after(2, "[50]")
}

func TestAReplacedProgramStaysOpenForItsRequests(t *testing.T) {
	f := start(t, Config{MaxQueue: 8})
	writeModel(f.model.Path, 20)
	var replacing sync.WaitGroup
	must(0, f.model.use(func(old *opkit.Program) error {
		replacing.Go(func() { f.model.replace(must(f.model.load(t.Context(), f.rt))) })
		until(func() bool { return strings.Contains(f.ask(inferPath, oneIndex), "[20]") })
		_, err := old.Run(t.Context(), opkit.Input("x", must(opkit.FromSlice(f.rt, []int64{1}, 1))))
		return err
	}))
	replacing.Wait()
}
