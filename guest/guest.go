// Package guest holds the code that runs inside a sandbox. The folder wasm has the wasm provider's
// runtime, node and python have the drivers of a box, and shared has the JavaScript that wasm and node
// both use. The folder packages pins the npm packages of both.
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

//go:embed packages/package.json packages/package-lock.json
var manifests embed.FS

// PackageManifests returns the package.json and the lock file of the npm packages that plimsoll ships.
// Their content is no part of the API.
func PackageManifests() fs.FS {
	folder, _ := fs.Sub(manifests, "packages") // It fails only for a malformed name.
	return folder
}
