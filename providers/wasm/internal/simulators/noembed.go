//go:build !embedengine

package simulators

import "embed"

var embedded embed.FS
