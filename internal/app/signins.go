package app

import (
	"context"
	"time"

	"go.uber.org/zap"
)

// StoreName says where sign-ins are kept: the path of the store's file, or "Redis".
func (a *App) StoreName() string {
	if a.sqlite == nil {
		return "Redis"
	}
	path, _ := a.storeFile() // the start has opened it
	return path
}

// WarnOfMissingSignIns logs what to run for each shared sign-in that the store lacks.
func (a *App) WarnOfMissingSignIns(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second) // a store that is down must not delay the start
	defer cancel()
	table := a.Table()
	defer table.Release()
	for _, name := range table.SignInUpstreams() {
		signIn, vault, err := table.SignIn(ctx, name)
		if err != nil || signIn.Config.PerCaller || a.opts.Mocks.All() {
			continue
		}
		if session, err := vault.Get(ctx, ""); err == nil && (session == nil || session.Revoked) {
			a.logs.Warn("nobody is signed in", zap.String("upstream", name), zap.String("run", signIn.LoginCommand("", a.opts.SignIns.ConfigFiles...)))
		}
	}
}
