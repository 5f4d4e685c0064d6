//go:build !embedengine

package console

import "embed"

// embedded is empty in a build without the tag embedengine, which `make build` sets.
var embedded embed.FS
