package main

import (
	"errors"
	"strconv"
	"strings"
)

// sizeFlag is a number of bytes, such as 4096 or 64MiB.
type sizeFlag int

const maxSize = 1 << 40

var sizeUnits = []struct {
	suffix string
	bytes  int
}{{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}, {"", 1}}

func (s *sizeFlag) Set(text string) error {
	for _, unit := range sizeUnits {
		if n, err := strconv.Atoi(strings.TrimSuffix(text, unit.suffix)); strings.HasSuffix(text, unit.suffix) && err == nil && 0 < n && n <= maxSize/unit.bytes {
			*s = sizeFlag(n * unit.bytes)
			return nil
		}
	}
	return errors.New("want a whole number of bytes, KiB, MiB or GiB, from 1 to 1024GiB, as in 64MiB")
}

func (s *sizeFlag) String() string {
	units := sizeUnits
	for int(*s)%units[0].bytes != 0 {
		units = units[1:]
	}
	return strconv.Itoa(int(*s)/units[0].bytes) + units[0].suffix
}

func (*sizeFlag) Type() string { return "size" }
