// Package version says which build of plimsoll this is.
package version

import "runtime/debug"

// String is the version that Go stamped on the program: a tag, or a pseudo-version that ends
// with the commit. It is "devel" for a build made without version control.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
