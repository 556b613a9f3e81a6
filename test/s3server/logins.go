package s3server

import (
	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/suite"
)

// Logins are those of a suite.Target whose places have the server's Properties.
func (s *Server) Logins() []suite.Login {
	secure := "s3.endpoint=https://" + s.TLSAddress
	return []suite.Login{
		{Name: "password"},
		{Name: "wrong password", Set: []string{"s3.secret.key=not-the-secret"}, Refused: codes.InvalidArgument, Words: []string{"check the secret key"}},
		{Name: "wrong region", Set: []string{"s3.region=us-west-2"}, Refused: codes.InvalidArgument, Words: []string{Region}},
		{Name: "TLS", Set: []string{secure, "ssl.root.cert=" + s.CA.PEM}},
		{Name: "unknown CA", Set: []string{secure, "ssl.root.cert=" + certs.NewCA().PEM}, Refused: codes.InvalidArgument, Words: []string{"certificate"}},
	}
}
