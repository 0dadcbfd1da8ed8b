package p2p_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/p2p"
)

// Both ranks are in one process here. In a real job each is a process of its
// own, and takes its Config from FromEnvironment.
func Example() {
	ctx := context.Background()
	var listeners []net.Listener
	var endpoints []string
	for range 2 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			log.Fatal(err)
		}
		listeners, endpoints = append(listeners, listener), append(endpoints, listener.Addr().String())
	}
	var ranks []*opkit.Runtime
	for rank, listener := range listeners {
		rt, err := opkit.Open(ctx, p2p.Join(p2p.Config{Rank: rank, Endpoints: endpoints, Listener: listener}))
		if err != nil {
			log.Fatal(err)
		}
		defer rt.Close()
		ranks = append(ranks, rt)
	}

	// Rank 0 sends to rank 1, which buffers the message until it is asked for.
	x, _ := opkit.FromSlice(ranks[0], []float32{1, 2, 3, 4}, 2, 2)
	if err := p2p.Send(ctx, ranks[0], x, 1); err != nil {
		log.Fatal(err)
	}

	y, err := p2p.Recv(ctx, ranks[1], 0, attr.Float32)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(y.Shape())
	fmt.Println(opkit.Values[float32](y))
	// Output:
	// [2 2]
	// [1 2 3 4] <nil>
}

// A receive that asks for the wrong shape fails, and leaves the message for
// the next one. The job here has one rank, which sends to itself.
func ExampleShape() {
	ctx := context.Background()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	rt, err := opkit.Open(ctx, p2p.Join(p2p.Config{Endpoints: []string{listener.Addr().String()}, Listener: listener}))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	x, _ := opkit.FromSlice(rt, []float32{1, 2, 3})
	if err := p2p.Send(ctx, rt, x, 0); err != nil {
		log.Fatal(err)
	}

	_, err = p2p.Recv(ctx, rt, 0, attr.Float32, p2p.Shape(2, 2))
	if mismatch, ok := errors.AsType[*p2p.MismatchError](err); ok {
		fmt.Println("sent", mismatch.Sent[0].Dims, "but asked for", mismatch.Want[0].Dims)
	}
	y, err := p2p.Recv(ctx, rt, 0, attr.Float32, p2p.Shape(3))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(opkit.Values[float32](y))
	// Output:
	// sent [3] but asked for [2 2]
	// [1 2 3] <nil>
}
