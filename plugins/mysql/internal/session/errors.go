package session

import (
	"errors"

	"github.com/go-sql-driver/mysql"

	"github.com/sinkhost/sinkhost/abi"
)

// The server's error numbers that callers tell apart.
const (
	CodeNoDatabase      = 1049
	CodeDuplicateColumn = 1060
	CodeDuplicateKey    = 1062
	CodeNoTable         = 1146
	CodeHasChild        = 1451
	CodeNoParent        = 1452
	CodeOverflow        = 1690
	CodeCharset         = 3988

	codeDeadlock  = 1213
	codeReprepare = 1615
)

// Code returns the server's error number in err's chain, or 0.
func Code(err error) int {
	if server, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return int(server.Number)
	}
	return 0
}

func kindOf(e *mysql.MySQLError) abi.ErrorKind {
	switch e.Number {
	case 1021, 1030, 1037, 1038, 1041, 1114, 1180, 1197, 1206, 1637, // out of disk, memory, log or lock space
		1040, 1129, 1135, 1203, 1226, 1461, // too many connections or statements
		1053, 1317, 1927, 1969, 3024, 4031, // shut down, killed or timed out
		1290, 1792, 1836, // read-only, as during a failover
		1020, 1205, 1412, 3101, codeDeadlock, codeReprepare: // in conflict with another session
		return abi.Retryable
	case 1118, 1301, 1526, 1748, // too large, or for no partition
		1265, 1267, 1270, 1271, 1300, 1366, 1977, 3854, CodeCharset, // not of the column's type or character set
		1643, 1644, 3819, 4025, 3751, 3752, 3903, 3904, 3905, 3906, 3907: // a trigger, a check or a functional index
		return abi.BadData
	case 1364: // a column without a default
		return abi.TargetMismatch
	case 1153: // above max_allowed_packet, which no retry changes
		return abi.Fatal
	}
	switch string(e.SQLState[:2]) {
	case "08", "40":
		return abi.Retryable
	case "22", "23":
		return abi.BadData
	case "42", "3D":
		return abi.TargetMismatch
	}
	return abi.Fatal
}

// loginKind takes every refusal by the server for a wrong property, unless it is known to pass.
func loginKind(err error) abi.ErrorKind {
	if known, ok := errors.AsType[*abi.Error](err); ok {
		return known.Kind
	}
	if server, ok := errors.AsType[*mysql.MySQLError](err); ok {
		const authenticationUnsupported = 1251
		if kindOf(server) == abi.Retryable && server.Number != authenticationUnsupported {
			return abi.Retryable
		}
		return abi.InvalidConfig
	}
	for _, lasting := range []error{errNotMySQL, mysql.ErrCleartextPassword, mysql.ErrOldPassword, mysql.ErrUnknownPlugin, mysql.ErrOldProtocol} {
		if errors.Is(err, lasting) {
			return abi.InvalidConfig
		}
	}
	return abi.Retryable
}

// classify gives a kind to an error from the driver.
func (tx *Tx) classify(err error) error {
	if err == nil {
		return nil
	}
	if server, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return abi.Errorf(kindOf(server), "%w", err)
	}
	if !tx.conn.IsValid() {
		return abi.Errorf(abi.Retryable, "lost the connection to %s: %w", tx.address, tx.conn.log.explain(err))
	}
	return err
}
