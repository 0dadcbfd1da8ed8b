// Package parity compares opkit with PaddlePaddle. The scripts in oracle record
// what Paddle makes of seeded calls, and the tests repeat those calls through
// the public API: by default the few in testdata, and under make parity many more.
package parity
