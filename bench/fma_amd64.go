package main

// flopsPerStep counts 12 instructions of 8 lanes, each a multiplication and an addition.
const flopsPerStep = 12 * 8 * 2

// multiplyAdd runs enough independent AVX2 FMAs to hide their latency.
func multiplyAdd(steps int)

// multiplyAddWide is the same with AVX-512, and so twice the lanes.
func multiplyAddWide(steps int)
