package main

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/backend"
)

// precisionFlag is the value of --precision.
type precisionFlag struct{ dtype attr.DataType }

func (p *precisionFlag) Set(name string) (err error) {
	p.dtype, err = backend.ParsePrecision(name)
	return err
}

func (p *precisionFlag) String() string {
	if p.dtype == 0 {
		return ""
	}
	return p.dtype.String()
}

func (*precisionFlag) Type() string { return "dtype" }
