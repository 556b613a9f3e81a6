package pgserver

import (
	"context"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"
)

// Database is one database of a Server.
type Database struct {
	Server *Server
	Name   string
}

func (s *Server) database(name string) *Database { return &Database{Server: s, Name: name} }

// CreateDatabase makes an empty database. It is safe for concurrent use.
func (s *Server) CreateDatabase(ctx context.Context) (*Database, error) {
	d := s.database(fmt.Sprint("db", s.databases.Add(1)))
	return d, s.database("postgres").Run(ctx, "CREATE DATABASE "+d.Name)
}

// Drop ends the database's sessions and removes it.
func (d *Database) Drop(ctx context.Context) error {
	return d.Server.database("postgres").Run(ctx, "DROP DATABASE "+d.Name+" WITH (FORCE)")
}

// URL returns a postgres:// URL for the superuser, without TLS.
func (d *Database) URL() string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", User, d.Server.Password, d.Server.Address(), d.Name)
}

// Properties returns what the postgres connector needs to fill a table as the superuser.
func (d *Database) Properties(table string) map[string]string {
	return map[string]string{
		"host": Host, "port": strconv.Itoa(d.Server.Port), "user": User, "password": d.Server.Password,
		"database": d.Name, "table": table,
	}
}

// Connect opens a connection as the superuser, in time zone UTC. The caller closes it.
func (d *Database) Connect(ctx context.Context) (*pgx.Conn, error) {
	return pgx.Connect(ctx, d.URL()+"&timezone=UTC")
}

// Run executes one or more statements on a connection of its own.
func (d *Database) Run(ctx context.Context, sql string) error {
	conn, err := d.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}
