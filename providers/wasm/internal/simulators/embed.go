//go:build embedengine

package simulators

import "embed"

//go:embed embedded/*.wasm
var embedded embed.FS
