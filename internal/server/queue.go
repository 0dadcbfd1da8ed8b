package server

import "context"

// queue bounds the requests that a model holds, and those of them that run. Turns are given in the order of asking.
type queue struct{ places, turns chan struct{} }

func newQueue(running, waiting int) queue {
	return queue{places: make(chan struct{}, running+waiting), turns: make(chan struct{}, running)}
}

// join takes a place, if one is free.
func (q queue) join() bool {
	select {
	case q.places <- struct{}{}:
		return true
	default:
		return false
	}
}

func (q queue) leave() { <-q.places }

// inTurn waits for a turn, and calls run in it.
func (q queue) inTurn(ctx context.Context, run func() error) error {
	select {
	case q.turns <- struct{}{}:
		defer func() { <-q.turns }()
		return run()
	case <-ctx.Done():
		return ctx.Err()
	}
}
