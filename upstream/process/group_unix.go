//go:build unix

package process

import (
	"os/exec"
	"syscall"
)

// processGroup is a process and all that it starts. Its methods are for one goroutine.
type processGroup struct {
	id int
	// empty is remembered, since the id is then free for another process to take.
	empty bool
}

func startGroup(cmd *exec.Cmd) (processGroup, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return processGroup{}, err
	}
	return processGroup{id: cmd.Process.Pid}, nil
}

func (g *processGroup) signal(s syscall.Signal) bool {
	g.empty = g.empty || syscall.Kill(-g.id, s) != nil
	return !g.empty
}

func (g *processGroup) terminate()  { g.signal(syscall.SIGTERM) }
func (g *processGroup) alive() bool { return g.signal(0) }
func (g *processGroup) kill()       { g.signal(syscall.SIGKILL) }
