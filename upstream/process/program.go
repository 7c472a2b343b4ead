package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mcpproxy/config"
)

// program says how a server is started.
type program struct {
	command, dir string
	args, env    []string
}

func newProgram(decl *config.Upstream) program {
	p := program{command: decl.Command, dir: string(decl.Cwd), args: decl.Args}
	// The rest of the proxy's environment holds the secrets of other upstreams.
	inherited := "PATH HOME USER LOGNAME SHELL TERM TMPDIR TZ LANG LC_ALL LC_CTYPE"
	if runtime.GOOS == "windows" {
		inherited = "PATH PATHEXT COMSPEC SYSTEMDRIVE SYSTEMROOT WINDIR TEMP TMP USERNAME USERPROFILE HOMEDRIVE HOMEPATH " +
			"APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES PROCESSOR_ARCHITECTURE"
	}
	p.env = []string{} // nil would stand for all of it
	for name := range strings.FieldsSeq(inherited) {
		if value, ok := os.LookupEnv(name); ok {
			p.env = append(p.env, name+"="+value)
		}
	}
	for _, e := range decl.Env {
		p.env = append(p.env, e.Key+"="+e.Value)
	}
	return p
}

// Key is equal for two upstreams exactly when they start the same program in the same way.
func Key(decl *config.Upstream) string { return fmt.Sprintf("%q", newProgram(decl)) }

// locate finds the command as a shell would that had the child's own folder and PATH.
func (p program) locate() (string, error) {
	if filepath.IsAbs(p.command) {
		return exec.LookPath(p.command)
	}
	if filepath.Base(p.command) != p.command {
		path, err := filepath.Abs(filepath.Join(p.dir, p.command))
		if err != nil {
			return "", err
		}
		return exec.LookPath(path)
	}
	var folders string
	for _, variable := range p.env {
		if name, value, _ := strings.Cut(variable, "="); name == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
			folders = value
		}
	}
	for _, folder := range slices.DeleteFunc(filepath.SplitList(folders), func(f string) bool { return !filepath.IsAbs(f) }) {
		if path, err := exec.LookPath(filepath.Join(folder, p.command)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%q is not in PATH; arguments go under args, and a file in cwd is written ./NAME", p.command)
}
