package generic_test

import (
	"testing"

	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/backends/internal/backendtest"
)

func TestConformance(t *testing.T) { backendtest.Check(t, generic.New()) }
