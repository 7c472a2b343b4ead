package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// cores says where the servers run, and where the load and upstreams do. With one core, they are the same.
type cores struct{ server, load int }

// findCores picks the first and last of the cores that this process may use.
func findCores() (cores, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return cores{}, fmt.Errorf("reading the CPU affinity: %w", err)
	}
	var list []int
	for core := 0; len(list) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			list = append(list, core)
		}
	}
	return cores{server: list[len(list)-1], load: list[0]}, nil
}

// pinLoad moves every thread of this process to the load's core. Later threads inherit it.
func (c cores) pinLoad() error {
	runtime.GOMAXPROCS(1)
	threads, err := os.ReadDir("/proc/self/task")
	if err != nil {
		return err
	}
	for _, thread := range threads {
		id, err := strconv.Atoi(thread.Name())
		if err == nil {
			err = pin(id, c.load)
		}
		if err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("pinning the load: %w", err)
		}
	}
	return nil
}

// startServer starts a process on the servers' core, which it inherits from the thread that starts it.
func (c cores) startServer(cmd *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := pin(0, c.server); err != nil {
		return fmt.Errorf("pinning the server: %w", err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return errors.Join(cmd.Start(), pin(0, c.load))
}

func pin(thread, core int) error {
	var set unix.CPUSet
	set.Set(core)
	return unix.SchedSetaffinity(thread, &set)
}

// cpuTime gives the user and system time of all of a process's threads, to the nanosecond.
func cpuTime(pid int) (time.Duration, error) {
	clock := int32(^pid<<3 | 2) // as clock_getcpuclockid(3) makes it
	var t unix.Timespec
	if err := unix.ClockGettime(clock, &t); err != nil {
		return 0, fmt.Errorf("reading the server's CPU clock: %w", err)
	}
	return time.Duration(t.Nano()), nil
}

// peakMemory gives the most bytes that a running process has had resident.
func peakMemory(pid int) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	if _, err := fmt.Sscan(line, &kib); err != nil {
		return 0, fmt.Errorf("reading the server's peak memory: %w", err)
	}
	return kib << 10, nil
}

// peakMemoryAtExit is peakMemory for a process that has ended. Linux counts its parent's memory as the least.
func peakMemoryAtExit(state *os.ProcessState) int64 {
	return state.SysUsage().(*syscall.Rusage).Maxrss << 10
}
