//go:build !amd64

package main

// The peak is measured only on x86.
const flopsPerStep = 0

func multiplyAdd(int) {}

func multiplyAddWide(int) {}
