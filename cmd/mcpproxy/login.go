package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mcpproxy/config"
	"mcpproxy/internal/app"
	"mcpproxy/routes/backend"
	"mcpproxy/upstream/signin"
)

// account is the sign-in that login or logout is about.
type account struct {
	*backend.SignIn
	vault  signin.Vault
	caller string
	// session is nil if there is none.
	session *signin.Session
	// callers says who may call, and may be nil. Store says where the vault is.
	callers *config.Auth
	store   string
}

func (a account) String() string {
	if a.caller == "" {
		return a.vault.Upstream
	}
	return fmt.Sprintf("%s for caller %q", a.vault.Upstream, a.caller)
}

// unknownCaller reports whether no request can have the caller's id. With OIDC, any may.
func (a account) unknownCaller() bool {
	if a.caller == "" || strings.HasPrefix(a.caller, config.TriggerCallerPrefix) {
		return false
	}
	return a.callers == nil || a.callers.OIDC == nil && !slices.Contains(a.callers.APIKeys.Keys(), a.caller)
}

// checkCaller refuses a --caller that does not fit per_caller.
func (a account) checkCaller() error {
	switch {
	case a.Config.PerCaller && a.caller == "":
		return fmt.Errorf("upstream %q has per_caller; say whose sign-in this is with --caller ID", a.vault.Upstream)
	case !a.Config.PerCaller && a.caller != "":
		return fmt.Errorf("upstream %q has one sign-in for all callers; --caller needs auth.sign_in.per_caller", a.vault.Upstream)
	}
	return nil
}

func loginCommand() *cobra.Command {
	var port uint16
	cmd := accountCommand("login", "Sign in to an upstream that has auth.sign_in", func(cmd *cobra.Command, a account) error {
		if err := a.checkCaller(); err != nil {
			return err
		}
		if a.unknownCaller() {
			cmd.PrintErrf("warning: auth.api_keys has no caller %q\n", a.caller)
		}
		flow := a.Flow(a.session)
		flow.Port = int(port)
		session, err := signIn(cmd, a.vault.Upstream, flow)
		if err != nil {
			return err
		}
		if err := a.vault.Put(cmd.Context(), a.caller, session); err != nil {
			return fmt.Errorf("saving the sign-in: %w", err)
		}
		return printLine(cmd, fmt.Sprintf("signed in to %s; the tokens are in %s", a, a.store))
	})
	cmd.Flags().Uint16Var(&port, "port", 0, "receive the redirect on this `PORT` of 127.0.0.1, and not on redirect_port or any free one")
	return cmd
}

func logoutCommand() *cobra.Command {
	return accountCommand("logout", "Forget the sign-in to an upstream, and revoke its tokens", func(cmd *cobra.Command, a account) error {
		// One that is left from before per_caller was changed can still be ended.
		if err := a.checkCaller(); err != nil && a.session == nil {
			return err
		}
		session, err := a.vault.Remove(cmd.Context(), a.caller)
		if err != nil {
			return fmt.Errorf("forgetting the sign-in: %w", err)
		}
		if session == nil {
			return printLine(cmd, fmt.Sprintf("was not signed in to %s in %s", a, a.store))
		}
		if err := a.Revoke(cmd.Context(), session); err != nil {
			cmd.PrintErrf("the tokens are forgotten but not revoked: %v\nTo revoke them, remove the application in your account's settings at the service.\n", err)
		}
		return printLine(cmd, "signed out of "+a.String())
	})
}

func accountCommand(name, short string, run func(*cobra.Command, account) error) *cobra.Command {
	cmd := &cobra.Command{Use: name + " UPSTREAM", Short: short, Args: cobra.MaximumNArgs(1)}
	source := configFlag(cmd)
	caller := cmd.Flags().String("caller", "", "with per_caller: the caller's `ID`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// Only the store is needed, so no upstream is started.
		unconnected := &dryRun{stop: func() {}}
		proxy, err := app.Start(cmd.Context(), app.Options{
			Source: *source, Local: true, SkipTests: true, Quiet: true, Version: buildVersion(), Log: os.Stderr, Upstreams: unconnected.upstreams,
		})
		if err != nil {
			return err
		}
		defer proxy.Close()
		table := proxy.Table()
		defer table.Release()
		if len(args) == 0 {
			return fmt.Errorf("name an upstream; %s", table.SignInChoices())
		}
		a := account{caller: *caller, callers: table.Config.Auth}
		switch a.SignIn, a.vault, err = table.SignIn(cmd.Context(), args[0]); {
		case err != nil:
			return err
		case cmd.Flags().Changed("caller") && a.caller == "":
			return errors.New("--caller needs an id")
		case table.Config.Store != nil && table.Config.Store.Memory:
			return errors.New("with store: memory, a sign-in would end with this command; use a file or Redis")
		}
		if a.session, err = a.vault.Get(cmd.Context(), a.caller); err != nil {
			return fmt.Errorf("reading the store: %w", err)
		}
		a.store = proxy.StoreName()
		return run(cmd, a)
	}
	return cmd
}
