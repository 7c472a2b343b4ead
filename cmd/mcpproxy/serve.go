package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"mcpproxy/config"
	"mcpproxy/internal/app"
	"mcpproxy/routes"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve a config, and reload it on change and on SIGHUP",
		Args:  noArgs,
	}
	source, flags := configFlag(cmd), cmd.Flags()
	listen := flags.String("listen", "", "`ADDR` to listen on, HOST:PORT or unix:PATH (default 127.0.0.1:8080)")
	admin := flags.String("admin", "", "`ADDR` for metrics, the admin API and the console (default off)")
	stdio := flags.Bool("stdio", false, "serve one client on standard input and output")
	noAuth := noAuthFlag(cmd)
	mockFlag(cmd, source)
	seed := seedFlag(cmd)
	faults := flags.Bool("faults", false, "inject the faults of rules before live routes, and not only before mocked ones")
	recording := recordFlags(cmd)
	scopes := flags.StringSlice("scopes", nil, "with --stdio: the caller's scopes")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(*scopes) > 0 && !*stdio {
			return errors.New("--scopes applies only with --stdio")
		}
		if *listen != "" {
			source.Flags = append(source.Flags, config.Override{Flag: "--listen", Path: []string{"server", "listen"}, Value: *listen})
		}
		if *admin != "" {
			source.Flags = append(source.Flags, config.Override{Flag: "--admin", Path: []string{"admin", "listen"}, Value: *admin})
		}
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		// A client that has gone must show as a write error, so that child processes are still ended.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

		source.ProcessMemory = limitMemory()
		loaded := tuneGC()
		proxy, err := app.Start(cmd.Context(), app.Options{Source: *source, Local: *stdio, Stdio: *stdio, NoAuth: *noAuth, LiveFaults: *faults, Seed: seed(), Version: buildVersion(), Log: os.Stderr})
		if err != nil {
			return err
		}
		defer proxy.Close()
		go func() {
			for range hangups {
				_ = proxy.Reload(cmd.Context()) // it fails only during a shutdown
			}
		}()
		loaded()
		proxy.WarnOfMissingSignIns(cmd.Context())
		if *stdio {
			return recording(proxy, func() error {
				return proxy.ServeStdio(cmd.Context(), os.Stdin, os.Stdout, routes.Caller{Scopes: *scopes})
			})
		}
		listener, err := proxy.Listen()
		if err != nil {
			return err
		}
		return recording(proxy, func() error { return proxy.Serve(cmd.Context(), listener) })
	}
	return cmd
}

// recordFlags adds --record and --force, and gives the function that serves as they say.
func recordFlags(cmd *cobra.Command) func(proxy *app.App, serve func() error) error {
	path := cmd.Flags().String("record", "", "write a config to `FILE` that answers the same calls with no upstream")
	force := cmd.Flags().Bool("force", false, "with --record: overwrite the file if it exists")
	return func(proxy *app.App, serve func() error) error {
		if !cmd.Flags().Changed("record") {
			if *force {
				return errors.New("--force applies only with --record")
			}
			return serve()
		}
		finish, err := proxy.Record(*path, *force)
		if err != nil {
			return err
		}
		return errors.Join(serve(), finish())
	}
}
