// P2p times messages between two processes on loopback: opkit's, a bare TCP
// copy and, with -python, PyTorch's Gloo. Each sends a message there and back,
// and the figure is half of the median round trip.
//
//	go run -C bench ./p2p -python python3
package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/loopback"
	"github.com/opkit/opkit/internal/check/stopwatch"
	"github.com/opkit/opkit/p2p"
)

//go:embed gloo.py
var glooScript string

// rounds is how often the contenders take turns, so that they meet the same noise.
const rounds = 5

// load is a message's size, and its round trips in each round, after one to warm up.
type load struct{ bytes, trips int }

func loads() []load { return []load{{64, 500}, {64 << 20, 3}} }

// contender sends and receives a message of one size.
type contender struct{ send, recv func() error }

func main() {
	python := flag.String("python", "", "a Python that has torch")
	echo := flag.String("echo", "", "be the second process, with these `endpoints`")
	flag.Parse()
	var err error
	if *echo != "" {
		_, _, err = exchange(1, strings.Split(*echo, ","))
	} else {
		err = compare(*python)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "p2p:", err)
		os.Exit(1)
	}
}

func compare(python string) error {
	endpoints, err := loopback.Endpoints(3)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	other := exec.CommandContext(ctx, os.Args[0], "-echo", strings.Join(endpoints, ","))
	other.Stderr = os.Stderr
	if err := other.Start(); err != nil {
		return err
	}
	ours, tcp, err := exchange(0, endpoints)
	if err != nil {
		return err
	}
	if err := other.Wait(); err != nil {
		return err
	}
	var gloo []float64
	if python != "" {
		if gloo, err = timeGloo(python); err != nil {
			return err
		}
	}
	fmt.Printf("%10s  %-9s %10s %9s  %s\n", "BYTES", "", "ONE WAY", "GB/s", "SPEED AGAINST TCP")
	for i, l := range loads() {
		row := func(name string, ns []float64) {
			fmt.Printf("%10d  %-9s %10s %9.3f  %.2f\n", l.bytes, name, stopwatch.Format(ns[i]), float64(l.bytes)/ns[i], tcp[i]/ns[i])
		}
		row("bare TCP", tcp)
		row("opkit", ours)
		if gloo != nil {
			row("Gloo", gloo)
		}
	}
	return nil
}

// exchange plays one rank, and returns the nanoseconds for each load. The third endpoint is bare TCP's.
func exchange(rank int, endpoints []string) (ours, tcp []float64, err error) {
	ctx := context.Background()
	rt, err := opkit.Open(ctx, opkit.WithBackendFolders(), opkit.WithoutAccelerationWarning(), p2p.Join(p2p.Config{Rank: rank, Endpoints: endpoints[:2]}))
	if err != nil {
		return nil, nil, err
	}
	defer rt.Close()
	socket, err := connect(rank, endpoints[2])
	if err != nil {
		return nil, nil, err
	}
	defer socket.Close()
	for _, l := range loads() {
		data := slices.Repeat([]byte{1}, l.bytes)
		x, err := opkit.FromSlice(rt, data)
		if err != nil {
			return nil, nil, err
		}
		contenders := [...]contender{{
			send: func() error { return p2p.Send(ctx, rt, x, 1-rank) },
			recv: func() (err error) { x.Release(); x, err = p2p.Recv(ctx, rt, 1-rank, attr.Uint8); return err },
		}, {
			send: func() error { _, err := socket.Write(data); return err },
			recv: func() error { _, err := io.ReadFull(socket, data); return err },
		}}
		var samples [len(contenders)][]float64
		for range rounds {
			for i, c := range contenders {
				times, err := c.time(rank, l.trips)
				if err != nil {
					return nil, nil, err
				}
				samples[i] = append(samples[i], times...)
			}
		}
		ours, tcp = append(ours, median(samples[0])), append(tcp, median(samples[1]))
	}
	return ours, tcp, nil
}

func (c contender) time(rank, trips int) (times []float64, err error) {
	steps := [...]func() error{c.send, c.recv}
	for range 1 + trips {
		start := time.Now()
		for _, step := range [...]int{rank, 1 - rank} {
			if err := steps[step](); err != nil {
				return nil, err
			}
		}
		times = append(times, float64(time.Since(start))/2)
	}
	return times[1:], nil
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

func connect(rank int, endpoint string) (socket net.Conn, err error) {
	deadline := time.Now().Add(10 * time.Second)
	if rank == 1 {
		for ; time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			if socket, err = net.Dial("tcp", endpoint); err == nil {
				break
			}
		}
		return socket, err
	}
	listener, err := net.Listen("tcp", endpoint)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	if err := listener.(*net.TCPListener).SetDeadline(deadline); err != nil {
		return nil, err
	}
	return listener.Accept()
}

func timeGloo(python string) (times []float64, err error) {
	folder, err := os.MkdirTemp("", "opkit-gloo-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	command := func(rank int) *exec.Cmd {
		c := exec.Command(python, "-c", glooScript, strconv.Itoa(rank), folder)
		for _, l := range loads() {
			c.Args = append(c.Args, fmt.Sprintf("%d:%d", l.bytes, rounds*l.trips))
		}
		c.Stderr = os.Stderr
		return c
	}
	other := command(1)
	if err := other.Start(); err != nil {
		return nil, err
	}
	output, err := command(0).Output()
	if err := errors.Join(err, other.Wait()); err != nil {
		return nil, fmt.Errorf("timing Gloo: %w", err)
	}
	// Gloo prints a greeting of its own first.
	err = json.Unmarshal(output[bytes.LastIndex(output, []byte("\n["))+1:], &times)
	return times, err
}
