// Package p2p sends tensors between ranks: the processes of one job, on one
// machine or many. The option [Join] adds the ops p_send, p_recv, p_send_array and
// p_recv_array to a Runtime.
//
//	config, err := p2p.FromEnvironment()
//	rt, err := opkit.Open(ctx, p2p.Join(config))
//	err = p2p.Send(ctx, rt, x, 1)               // on rank 0
//	y, err := p2p.Recv(ctx, rt, 0, attr.Float32) // on rank 1
//
// Messages from one rank to another arrive in order, complete, and at most once.
// docs/ranks.md describes the settings, errors and security.
package p2p

import (
	"context"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
)

// Join makes a Runtime one of the ranks. Open starts listening, and does not
// wait for the others. Use the returned option for only one Runtime.
func Join(config Config) opkit.Option {
	config.Endpoints = slices.Clone(config.Endpoints)
	return opkit.WithService(&node{config: config})
}

// Offline adds the ops without opening a socket, so that they can be listed,
// inferred and explained. Running one is an error.
func Offline() opkit.Option { return opkit.WithService(offline{}) }

// Send runs p_send. It returns once peer holds the whole of x.
func Send(ctx context.Context, rt *opkit.Runtime, x *opkit.Tensor, peer int, args ...opkit.Arg) error {
	params := []opkit.Arg{opkit.Input("x", x), opkit.Attr("peer", peer)}
	_, err := rt.Run(ctx, "p_send", append(params, args...)...)
	return err
}

// SendArray runs p_send_array. The tensors, all of one dtype, travel as one message.
func SendArray(ctx context.Context, rt *opkit.Runtime, xs []*opkit.Tensor, peer int, args ...opkit.Arg) error {
	params := []opkit.Arg{opkit.Attr("peer", peer)}
	for _, x := range xs {
		params = append(params, opkit.Input("x", x))
	}
	_, err := rt.Run(ctx, "p_send_array", append(params, args...)...)
	return err
}

// Recv runs p_recv. It takes a tensor of any shape, unless Shape or opkit.Into
// asks for one.
func Recv(ctx context.Context, rt *opkit.Runtime, peer int, dtype attr.DataType, args ...opkit.Arg) (*opkit.Tensor, error) {
	params := []opkit.Arg{opkit.Attr("peer", peer), opkit.Attr("dtype", dtype), opkit.Attr("dynamic_shape", true)}
	out, err := rt.Run(ctx, "p_recv", append(params, args...)...)
	if err != nil {
		return nil, err
	}
	return out[0], nil
}

// Shape has Recv accept only a tensor with these dims.
func Shape(dims ...int) opkit.Arg {
	return opkit.Attrs(attr.Map{"out_shape": attr.Of(attr.Ints(dims...)), "dynamic_shape": attr.Of(false)})
}

// RecvArray runs p_recv_array, for a message of count tensors of any shapes.
func RecvArray(ctx context.Context, rt *opkit.Runtime, peer int, dtype attr.DataType, count int, args ...opkit.Arg) ([]*opkit.Tensor, error) {
	if err := checkCount("count", count); err != nil {
		return nil, recvArrayOp().Blame("", err)
	}
	params := []opkit.Arg{opkit.Attr("peer", peer), opkit.Attr("dtype", dtype), opkit.Attr("out_shape", slices.Repeat([]int{1}, count))}
	return rt.Run(ctx, "p_recv_array", append(params, args...)...)
}
