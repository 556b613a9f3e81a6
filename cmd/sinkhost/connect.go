package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sinkhost/sinkhost/host"
	"github.com/sinkhost/sinkhost/host/admin/remote"
)

// adminFlags say which host a command talks to.
type adminFlags struct {
	host   hostFlags
	client remote.Client
	// These are files.
	ca, certificate, key string
}

func (a *adminFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&a.client.Address, "admin", defaultAdmin, "`address` or URL of a running host's admin API")
	flags.StringVar(&a.client.Token, "token", "", "the operator's or a tenant's `token`; SINKHOST_TOKEN keeps it out of the list of processes")
	flags.StringVar(&a.client.Tenant, "tenant", "", "the tenant that the operator asks about or acts for, by `name`")
	flags.StringVar(&a.ca, "ca", "", "PEM `file` of the authority that signed the host's certificate")
	flags.StringVar(&a.certificate, "cert", "", "PEM `file` of a client certificate")
	flags.StringVar(&a.key, "key", "", "PEM `file` of that certificate's key")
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
		use := func(address, token string) error {
			client := a.client
			if client.Address = address; token != "" {
				client.Token, client.TLS = token, nil
			}
			return run(cmd, args, client)
		}
		return work(func(*cobra.Command, []string) error {
			if err := a.loadTLS(); err != nil {
				return err
			}
			flags, config := cmd.Flags(), a.host.config
			data, state := typed(flags, "data"), typed(flags, "state")
			if !data && !state && !flags.Changed("admin") {
				data, state = flags.Changed("data"), flags.Changed("state")
			}
			if typed(flags, "admin") || !data && !state {
				return use(a.client.Address, "")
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

// listing completes a command that prints the answer of one GET, as a table or with --json as it is.
func listing[T any](flags *adminFlags, cmd *cobra.Command, path func() string, table func(T) error) *cobra.Command {
	asJSON := jsonFlag(cmd)
	cmd.Args = cobra.NoArgs
	cmd.RunE = flags.with(func(cmd *cobra.Command, _ []string, client remote.Client) error {
		var answer T
		if err := client.Get(cmd.Context(), path(), &answer); err != nil {
			return err
		} else if *asJSON {
			return printJSON(answer)
		}
		return table(answer)
	})
	return cmd
}

func (a *adminFlags) loadTLS() error {
	if a.ca+a.certificate+a.key == "" {
		return nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if a.client.TLS = config; a.ca != "" {
		text, err := os.ReadFile(a.ca)
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return fmt.Errorf("--ca: %w", cmp.Or(err, errors.New("the file holds no PEM certificate")))
		}
	}
	if a.certificate+a.key != "" {
		pair, err := tls.LoadX509KeyPair(a.certificate, cmp.Or(a.key, a.certificate))
		if config.Certificates = []tls.Certificate{pair}; err != nil {
			return fmt.Errorf("--cert and --key: %w", err)
		}
	}
	return nil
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
