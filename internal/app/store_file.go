package app

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/routes"
)

const storeChoices = `choose where state is kept, with one of:
  store: {file: PATH}    another file
  store: memory          nothing outlives the process
  store: {redis: URL}    a Redis that replicas share`

// openStoreFile opens the store's file, if it has one, for the first plan that needs it. It then stays open.
func (a *App) openStoreFile(plan *routes.Plan) error {
	if a.sqlite == nil || a.sqlite.IsOpen() || !plan.NeedsDurableStore(a.opts.Mocks) {
		return nil
	}
	path, err := a.storeFile()
	if err == nil {
		err = a.sqlite.Open(path)
	}
	switch {
	case err == nil:
		a.logs.Info("store", zap.String("file", path))
		return nil
	case a.live != nil:
		return fmt.Errorf("%w\n%s\na change to store needs a restart", err, storeChoices)
	}
	return fmt.Errorf("%w\n%s", err, storeChoices)
}

// storeFile gives the absolute path of the file that the first config chose.
func (a *App) storeFile() (string, error) {
	if file := storeSettings(a.started.Plan.Config).file; file != "" {
		return filepath.Abs(file)
	}
	return defaultStoreFile(a.opts.Source)
}

// defaultStoreFile names a file for a config's layers, so that staging and production differ. A change to this name
// would lose everyone's state. Links are not resolved, since a deployment may point one at each new release.
func defaultStoreFile(source Source) (string, error) {
	folder, err := stateFolder(source.Environ)
	if err != nil {
		return "", err
	}
	digest, last := sha256.New(), ""
	for _, file := range source.Files {
		if last, err = filepath.Abs(file); err != nil {
			return "", fmt.Errorf("naming the store file: %w", err)
		}
		digest.Write([]byte(last + "\x00"))
	}
	stem := strings.TrimSuffix(filepath.Base(last), filepath.Ext(last))
	return filepath.Join(folder, "mcpproxy", fmt.Sprintf("%.40s-%x.db", stem, digest.Sum(nil)[:8])), nil
}

// stateFolder follows the XDG Base Directory Specification, which says to ignore a relative path.
func stateFolder(environ []string) (string, error) {
	env := map[string]string{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if runtime.GOOS == "windows" {
			name = strings.ToUpper(name)
		}
		env[name] = value
	}
	switch {
	case filepath.IsAbs(env["XDG_STATE_HOME"]):
		return env["XDG_STATE_HOME"], nil
	case runtime.GOOS == "windows" && filepath.IsAbs(env["LOCALAPPDATA"]):
		return env["LOCALAPPDATA"], nil
	case filepath.IsAbs(env["HOME"]):
		return filepath.Join(env["HOME"], ".local", "state"), nil
	}
	return "", errors.New("the store file has no folder, since neither XDG_STATE_HOME nor HOME is set to an absolute path")
}
