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

// environment gives a child's variables.
func environment(decl *config.Upstream) []string {
	// The rest of the proxy's environment holds the secrets of other upstreams.
	inherited := "PATH HOME USER LOGNAME SHELL TERM TMPDIR TZ LANG LC_ALL LC_CTYPE"
	if runtime.GOOS == "windows" {
		inherited = "PATH PATHEXT COMSPEC SYSTEMDRIVE SYSTEMROOT WINDIR TEMP TMP USERNAME USERPROFILE HOMEDRIVE HOMEPATH " +
			"APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES PROCESSOR_ARCHITECTURE"
	}
	// Without these, a child behind a company's proxy can't reach the network.
	inherited += " HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy NODE_USE_ENV_PROXY" +
		" SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE"
	env := []string{} // nil would stand for all of it
	for name := range strings.FieldsSeq(inherited) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for _, e := range decl.Env {
		env = append(env, e.Key+"="+e.Value)
	}
	return env
}

// Key is equal for two upstreams exactly when they start the same program in the same way.
func Key(decl *config.Upstream) string {
	return fmt.Sprintf("%q %q %q %q", decl.Command, decl.Cwd, decl.Args, environment(decl))
}

// locate finds the command as a shell would that had the child's own folder and PATH.
func locate(command, dir string, env []string) (string, error) {
	if filepath.IsAbs(command) {
		return exec.LookPath(command)
	}
	if filepath.Base(command) != command {
		path, err := filepath.Abs(filepath.Join(dir, command))
		if err != nil {
			return "", err
		}
		return exec.LookPath(path)
	}
	var folders string
	for _, variable := range env {
		if name, value, _ := strings.Cut(variable, "="); name == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
			folders = value
		}
	}
	for _, folder := range slices.DeleteFunc(filepath.SplitList(folders), func(f string) bool { return !filepath.IsAbs(f) }) {
		if path, err := exec.LookPath(filepath.Join(folder, command)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%q is not in PATH; arguments go under args, and a file in cwd is written ./NAME", command)
}
