//go:build !embedengine

package console

import "embed"

var embedded embed.FS
