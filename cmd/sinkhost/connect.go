package main

import (
	"errors"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host"
	"github.com/sinkhost/sinkhost/host/admin/remote"
)

// adminFlags say which host a command talks to.
type adminFlags struct {
	host    hostFlags
	address string
}

func (a *adminFlags) register(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&a.address, "admin", defaultAdmin, "`address` of a running host's admin API")
	a.host.register(flags)
	a.host.logLevel = slog.LevelError
	allowEnvironment(flags)
	for _, name := range []string{"engine", "max-memory", "call-timeout", "cache", "log-level", "log-format"} {
		_ = flags.MarkHidden(name)
	}
}

// with returns a RunE that passes a client of the host that the flags name.
func (a *adminFlags) with(run func(cmd *cobra.Command, args []string, client remote.Client) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := a.host.check(); err != nil {
			return err
		}
		use := func(address string) error { return run(cmd, args, remote.Client{Address: address}) }
		return work(func(*cobra.Command, []string) error {
			flags, config := cmd.Flags(), a.host.config
			data, state := typed(flags, "data"), typed(flags, "state")
			if !data && !state && !flags.Changed("admin") {
				data, state = flags.Changed("data"), flags.Changed("state")
			}
			if typed(flags, "admin") || !data && !state {
				return use(a.address)
			}
			if !data {
				var err error
				if config.Data, err = os.MkdirTemp("", "sinkhost-"); err != nil {
					return err
				}
				defer os.RemoveAll(config.Data)
			}
			return host.Visit(cmd.Context(), config, use)
		})(cmd, args)
	}
}

// properties is the repeatable flag --set.
type properties map[string]string

func (p *properties) register(cmd *cobra.Command) {
	*p = properties{}
	cmd.Flags().Var(p, "set", "a property as `NAME=VALUE`, such as the password, which the journal does not keep; repeatable")
}

func (p *properties) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok {
		return errors.New("write NAME=VALUE")
	}
	(*p)[name] = value
	return nil
}

func (*properties) String() string { return "" }

func (*properties) Type() string { return "property" }
