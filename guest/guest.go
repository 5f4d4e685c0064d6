// Package guest holds the code that runs inside a sandbox. The folder wasm has the wasm provider's
// runtime, node and python have the drivers of a box, and shared has the JavaScript that wasm and node
// both use.
package guest

import (
	"embed"
	"io/fs"
)

//go:embed shared wasm
var scripts embed.FS

// WasmScripts returns the JavaScript that the wasm provider loads into its engine.
// The files' names and content are no part of the API.
func WasmScripts() fs.FS { return scripts }
