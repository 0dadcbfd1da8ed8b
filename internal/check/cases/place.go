package cases

import (
	"github.com/opkit/opkit/internal/kernel/guard"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/kernelapi"
)

// Allocate returns Call with its outputs in ordinary memory.
func (c *Case) Allocate() *kernelapi.Call {
	call := c.Call()
	for i := range call.Out {
		call.Out[i].Data = make([]byte, Size(&c.Out[i]))
	}
	if c.Op.InPlace {
		copy(call.Out[0].Data, call.In[0].Data)
		call.In[0].Data = call.Out[0].Data
	}
	return call
}

// Room is the number of bytes that PlaceIn needs.
func (c *Case) Room() (size int) {
	for _, t := range c.Call().In {
		size += arena.Align(len(t.Data))
	}
	for i := range c.Out {
		size += arena.Align(Size(&c.Out[i]))
	}
	return size
}

// PlaceIn returns Call with all its tensors in room, which a plugin may share. The outputs are poisoned.
func (c *Case) PlaceIn(room []byte) *kernelapi.Call {
	take := func(n int) (piece []byte) {
		piece, room = room[:n:n], room[arena.Align(n):]
		return piece
	}
	call := c.Call()
	for i, t := range call.In {
		if t.Data != nil {
			call.In[i].Data = take(len(t.Data))
			copy(call.In[i].Data, t.Data)
		}
	}
	for i := range call.Out {
		call.Out[i].Data = take(Size(&c.Out[i]))
	}
	Poison(call.Out)
	if c.Op.InPlace {
		call.Out[0].Data = call.In[0].Data
	}
	return call
}

// Poison keeps an earlier run from leaving the right answer in the outputs.
func Poison(out []kernelapi.Tensor) {
	for _, t := range out {
		guard.Fill(t.Data, 0xa5)
	}
}
