//go:build !linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"time"
)

var errNeedsLinux = errors.New("measuring needs Linux, to pin a process to a core and read its CPU clock")

type cores struct{ server, load int }

func findCores() (cores, error)               { return cores{}, errNeedsLinux }
func (cores) pinLoad() error                  { return errNeedsLinux }
func (cores) startServer(*exec.Cmd) error     { return errNeedsLinux }
func cpuTime(int) (time.Duration, error)      { return 0, errNeedsLinux }
func peakMemory(int) (int64, error)           { return 0, errNeedsLinux }
func peakMemoryAtExit(*os.ProcessState) int64 { return 0 }
