package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mcpproxy/upstream/signin"
)

// signInTimeout is how long a person has to sign in.
const signInTimeout = 10 * time.Minute

// signIn runs a flow with the person at the terminal.
func signIn(cmd *cobra.Command, name string, flow signin.Flow) (*signin.Session, error) {
	ctx, cancel := context.WithTimeout(cmd.Context(), signInTimeout)
	defer cancel()
	flow.Open = func(address, redirectURL string) {
		cmd.PrintErrf("To sign in to %s, open:\n  %s\n", name, address)
		if flow.Config.ClientID != "" {
			cmd.PrintErrf("Waiting at %s. If the service refuses that redirect URI, register it there and set auth.sign_in.redirect_port.\n", redirectURL)
		}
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
