package process

import (
	"fmt"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// processGroup is a job object, which holds a process and all that it starts, and ends them when it is closed.
type processGroup struct{ job windows.Handle }

func startGroup(cmd *exec.Cmd) (processGroup, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return processGroup{}, fmt.Errorf("creating a job object: %w", err)
	}
	g := processGroup{job}
	// A group of its own keeps the console's Ctrl+C from it, so that calls in flight can finish.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP, HideWindow: true}
	if err = cmd.Start(); err != nil {
		g.kill()
		return processGroup{}, err
	}
	if err = g.adopt(cmd.Process.Pid); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		g.kill()
		return processGroup{}, fmt.Errorf("putting the process in a job object: %w", err)
	}
	return g, nil
}

func (g *processGroup) adopt(pid int) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(process) }()
	return windows.AssignProcessToJobObject(g.job, process)
}

// terminate can't be ignored on Windows, so nothing is alive after it.
func (g *processGroup) terminate()  { _ = windows.TerminateJobObject(g.job, 1) }
func (g *processGroup) alive() bool { return false }
func (g *processGroup) kill()       { _ = windows.CloseHandle(g.job) }
