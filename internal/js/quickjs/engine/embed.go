//go:build embedengine

package engine

import _ "embed"

//go:embed embedded/quickjs.wasm
var embedded []byte
