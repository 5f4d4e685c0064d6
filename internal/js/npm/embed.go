//go:build embedengine

package npm

import _ "embed"

//go:embed embedded/packages.archive
var embedded []byte
