// Package conformance checks programs that Paddle saved against Paddle's own outputs. It has only tests.
// They use the tiny programs in paddle/testdata, unless `make conformance` gives them all that zoo/export.py writes.
package conformance

//go:generate go test -run TestTheManualListsTheOps -update
