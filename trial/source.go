package trial

import (
	"embed"
	"io/fs"
)

//go:embed sim/*.go simulators/*/*.go
var source embed.FS

// SimulatorSource returns the Go source from which the wasm provider builds the shipped
// simulators. The files' names and content are no part of the API.
func SimulatorSource() fs.FS { return source }
