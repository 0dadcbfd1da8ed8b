// Package conformance holds the tests behind `make conformance`: the standard's own
// cases, and seeded random nodes and real models whose outputs ONNX Runtime gives.
package conformance
