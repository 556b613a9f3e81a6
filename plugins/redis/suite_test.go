package main

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/redisserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestSuite(t *testing.T) {
	server := shared.Get(t)
	rig.Must(t, server.Client.Do(t.Context(), "acl", "setuser", "app", "on", ">p@ss/word", "~*", "+mset", "+del").Err())
	secure, trusted, client := "redis.url=rediss://:"+redisserver.Password+"@"+server.TLSAddress, "ssl.root.cert="+server.CA.PEM, server.CA.Client("app")
	suite.Run(t, suite.Target{
		Connector: "plugins/redis", Addresses: []string{server.Address, server.TLSAddress},
		Create:  func(t *testing.T, table suite.Table) suite.Place { return place(t, server, table) },
		Awkward: "a {b} \"ü\"\r\n*?[x]\\ ",
		Types:   suite.MessageTypes(),
		Logins: []suite.Login{
			{Name: "password"},
			{Name: "wrong password", Set: []string{"redis.url=redis://:other@" + server.Address}, Refused: codes.InvalidArgument, Words: []string{"WRONGPASS"}},
			{Name: "no password", Set: []string{"redis.url=redis://" + server.Address}, Refused: codes.InvalidArgument, Words: []string{"NOAUTH"}},
			{Name: "ACL user", Set: []string{"redis.url=redis://app:p%40ss%2Fword@" + server.Address}},
			{Name: "ACL user in properties", Set: []string{"redis.url=redis://" + server.Address, "username=app", "password=p@ss/word"}},
			{Name: "TLS", Set: []string{secure, trusted}},
			{Name: "unknown CA", Set: []string{secure, "ssl.root.cert=" + certs.NewCA().PEM}, Refused: codes.InvalidArgument, Words: []string{"certificate"}},
			{Name: "client certificate", Set: []string{secure, trusted, "ssl.cert=" + client.Certificate, "ssl.key=" + client.Key}},
		},
		Crash: server.Crash, Start: server.Start,
	})
}

// place keeps rows with a key as JSON strings under a prefix, and the others in a stream, where one that
// comes twice shows.
func place(t *testing.T, server *redisserver.Server, table suite.Table) suite.Place {
	ctx, properties := t.Context(), map[string]string{"redis.url": server.URL()}
	if len(table.Schema.Key) == 0 {
		return suite.Place{Properties: rig.With(properties, "redis_value_type=stream", "stream="+table.Name), Rows: func() (rows [][]any) {
			entries, err := server.Client.XRange(ctx, table.Name, "-", "+").Result()
			rig.Must(t, err)
			for _, entry := range entries {
				rows = append(rows, suite.RowOfJSON(t, table.Schema, []byte(entry.Values["data"].(string))))
			}
			return rows
		}}
	}
	format := strings.NewReplacer("{", `\{`, "}", `\}`).Replace(table.Name)
	for _, column := range table.Schema.Key {
		format += "|{" + table.Schema.Columns[column].Name + "}"
	}
	return suite.Place{Properties: rig.With(properties, "key_format="+format), Rows: func() (rows [][]any) {
		keys, err := server.Client.Keys(ctx, "*").Result()
		rig.Must(t, err)
		for _, key := range keys {
			if strings.HasPrefix(key, table.Name+"|") {
				rows = append(rows, suite.RowOfJSON(t, table.Schema, []byte(server.Client.Get(ctx, key).Val())))
			}
		}
		return rows
	}}
}
