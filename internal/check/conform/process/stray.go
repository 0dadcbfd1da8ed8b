package process

import (
	"os"
	"regexp"
	"strconv"

	"github.com/opkit/opkit/internal/kernel/guard"
)

// askForChart has the plugin keep a guard.Chart in a file, until Close.
func (p *plugin) askForChart() error {
	file, err := os.CreateTemp("", "opkit-guards-")
	if err != nil {
		return err
	}
	p.chart = file.Name()
	p.spec.Env = append(p.spec.Env, guard.ChartVariable+"="+p.chart)
	return file.Close()
}

// faultAddress matches what Go prints for a fault under cgo, and what package cbackend does on any thread.
var faultAddress = regexp.MustCompile(`\baddr=(0x[0-9a-f]+)`)

// Stray implements conform.StrayFinder.
func (p *plugin) Stray(exit string) error {
	chart := guard.ReadChart(p.chart)
	_ = os.Truncate(p.chart, 0) // the next process must not answer for this one's buffers
	for _, found := range faultAddress.FindAllStringSubmatch(exit, -1) {
		address, _ := strconv.ParseUint(found[1], 0, 64)
		if stray := chart.Explain(uintptr(address)); stray != nil {
			return stray
		}
	}
	return nil
}
