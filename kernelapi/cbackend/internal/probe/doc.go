// Package probe tests cbackend, with real plugins that are built from testdata. The tests stand apart because
// no program links with cbackend unless it defines opkit_describe.
package probe
