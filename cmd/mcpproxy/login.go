package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mcpproxy/internal/app"
	"mcpproxy/routes/backend"
	"mcpproxy/upstream/signin"
)

// signInTimeout is how long a person has to sign in.
const signInTimeout = 10 * time.Minute

// account is the sign-in that login or logout is about.
type account struct {
	*backend.SignIn
	vault  signin.Vault
	caller string
	// session is nil if there is none.
	session *signin.Session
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
		flow := a.Flow(a.session)
		flow.Port = int(port)
		session, err := signIn(cmd, a.vault.Upstream, flow)
		if err != nil {
			return err
		}
		if err := a.vault.Put(cmd.Context(), a.caller, session); err != nil {
			return fmt.Errorf("saving the sign-in: %w", err)
		}
		return printLine(cmd, "signed in to "+a.vault.Upstream)
	})
	cmd.Flags().Uint16Var(&port, "port", 0, "receive the redirect on this `PORT` of 127.0.0.1, and not on any free one")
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
			return printLine(cmd, "was not signed in to "+a.vault.Upstream)
		}
		if err := a.Revoke(cmd.Context(), session); err != nil {
			cmd.PrintErrf("the tokens are forgotten but not revoked: %v\nTo revoke them, remove the application in your account's settings at the service.\n", err)
		}
		return printLine(cmd, "signed out of "+a.vault.Upstream)
	})
}

func accountCommand(name, short string, run func(*cobra.Command, account) error) *cobra.Command {
	cmd := &cobra.Command{Use: name + " UPSTREAM", Short: short, Args: cobra.ExactArgs(1)}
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
		a := account{caller: *caller}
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
		return run(cmd, a)
	}
	return cmd
}

// signIn runs a flow with the person at the terminal.
func signIn(cmd *cobra.Command, name string, flow signin.Flow) (*signin.Session, error) {
	ctx, cancel := context.WithTimeout(cmd.Context(), signInTimeout)
	defer cancel()
	flow.Open = func(address string) {
		cmd.PrintErrf("To sign in to %s, open:\n  %s\n", name, address)
		if err := openBrowser(address); err != nil {
			cmd.PrintErrln("no browser was opened:", err)
		}
	}
	session, err := flow.Run(ctx)
	if err != nil {
		return nil, fmt.Errorf("signing in to %s: %w", name, err)
	}
	return session, nil
}

// openBrowser hands the address over as one argument, with no shell.
func openBrowser(address string) error {
	words := strings.Fields(os.Getenv("BROWSER"))
	switch _, err := exec.LookPath(os.Getenv("BROWSER")); {
	case err == nil: // a path may have spaces
		words = []string{os.Getenv("BROWSER")}
	case len(words) > 0:
	case runtime.GOOS == "darwin":
		words = []string{"open"}
	case runtime.GOOS == "windows":
		words = []string{"rundll32", "url.dll,FileProtocolHandler"}
	default:
		words = []string{"xdg-open"}
	}
	browser := exec.Command(words[0], append(words[1:], address)...)
	if err := browser.Start(); err != nil {
		return err
	}
	go func() { _ = browser.Wait() }() // the redirect tells how it went
	return nil
}
