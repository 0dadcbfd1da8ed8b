package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// group is a job object. Windows ends its processes when the host dies, so there is no lifeline.
type group struct{ job windows.Handle }

func startGroup(cmd *exec.Cmd, files map[string]*os.File, _ *os.File) (*group, error) {
	for name, file := range files {
		if file != nil {
			return nil, fmt.Errorf("passing the file %s: %w", name, errors.ErrUnsupported)
		}
	}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &group{job}
	if err := g.start(cmd); err != nil {
		g.release()
		return nil, err
	}
	return g, nil
}

func (g *group) start(cmd *exec.Cmd) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var assigning error
	err := cmd.Process.WithHandle(func(process uintptr) {
		assigning = windows.AssignProcessToJobObject(g.job, windows.Handle(process))
	})
	if err = errors.Join(err, assigning); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return err
}

func (g *group) kill()    { _ = windows.TerminateJobObject(g.job, 1) }
func (g *group) release() { _ = windows.CloseHandle(g.job) }

func holdSocket(string) (*os.File, string) { return nil, "" }
