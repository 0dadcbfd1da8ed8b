package guard

import (
	"encoding/json"
	"os"
)

// A fault in C ends the process, so Run cannot explain it. Instead, a process in which ChartVariable names a file
// keeps its guarded buffers listed there, and whoever started it can look up the address in its last words.

// ChartVariable names the file that holds a process's Chart.
const ChartVariable = "OPKIT_GUARD_CHART"

// Chart says where the buffers of a Set lie.
type Chart []place

type place struct {
	Name      string
	Low, High uintptr // of the pages, the no-access ones included
	Start     uintptr
	Size      int
}

func (s *Set) chart() (chart Chart) {
	for _, b := range s.buffers {
		low := address(b.pages)
		chart = append(chart, place{b.Name, low, low + uintptr(len(b.pages)), address(b.Room) + uintptr(b.Offset), b.Size})
	}
	return chart
}

// publish writes the chart, if one is wanted. Without it a fault is still reported, as a crash.
func (s *Set) publish() (withdraw func()) {
	file, err := os.OpenFile(os.Getenv(ChartVariable), os.O_WRONLY, 0)
	if err != nil {
		return func() {}
	}
	_ = json.NewEncoder(file).Encode(s.chart())
	return func() {
		_, _ = file.WriteAt([]byte("[]"), 0) // truncating would make some file systems write to disk
		file.Close()
	}
}

// ReadChart returns the chart that a process has left in a file, or none.
func ReadChart(path string) (chart Chart) {
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_ = json.NewDecoder(file).Decode(&chart)
	}
	return chart
}

// Explain returns an *Error if the address of a fault is beside a buffer.
func (c Chart) Explain(fault uintptr) error {
	for _, p := range c {
		if p.Low <= fault && fault < p.High {
			return &Error{Name: p.Name, Offset: int(fault - p.Start), Size: p.Size}
		}
	}
	return nil
}
