// Command receiver is a gRPC server that receives writer streams and discards them.
package main

import (
	"os"

	"github.com/sinkhost/sinkhost/test/bench/peer"
)

func main() { peer.ServeDiscarding(os.Getenv("RECEIVE") == "generated") }
