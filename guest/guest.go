// Package guest holds what runs inside a sandbox.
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
