// Package sinkhost carries the SDKs' sources inside the binary, since they are not published. It lies at the
// top because Go embeds only what is below a package. It is not public API.
package sinkhost

import "embed"

// Sources has the files under their paths in the checkout: each SDK, and for Go what it imports and the
// versions of its dependencies.
//
//go:embed LICENSE go.mod go.sum
//go:embed abi/README.md abi/*.go abi/batch/*.go abi/encode/*.go sdk/*.go sdk/httpclient/*.go sdk/sinktest/*.go
//go:embed internal/badrow/*.go internal/bytework/*.go internal/keyorder/*.go internal/manifest/*.go internal/parquetread/*.go
//go:embed internal/parquetwrite/*.go internal/randomid/*.go internal/rowsize/*.go internal/rowstream/*.go internal/transport/*.go
//go:embed sdk/rust/Cargo.toml sdk/rust/README.md sdk/rust/src
//go:embed sdk/c/README.md sdk/c/sinkhost.h
var Sources embed.FS
