//go:build embedengine

package console

import "embed"

//go:embed embedded
var embedded embed.FS
