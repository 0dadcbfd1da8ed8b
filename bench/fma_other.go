//go:build !amd64

package main

// The peak is measured only for AVX2.
const flopsPerStep = 0

func multiplyAdd(int) {}
