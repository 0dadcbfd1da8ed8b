package arena

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// checkResidentIsHonest compares Resident with what the system holds.
func checkResidentIsHonest(t *testing.T, a *Arena) {
	t.Helper()
	// With this setting, a fault on one page brings in a huge one.
	setting, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/shmem_enabled")
	if a.Region().File() == nil || !strings.Contains(string(setting), "[never]") {
		return
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(a.Region().File().Fd()), &stat); err != nil {
		t.Fatal(err)
	}
	if held, resident := int(stat.Blocks*512), a.Stats().Resident; held > resident {
		t.Errorf("the system holds %d bytes, and Resident is %d", held, resident)
	}
}
