// Package docker holds the seccomp profile of the Docker provider's containers. Its directory also has the scripts
// that build their image and install gVisor.
package docker

import _ "embed" // For the profile.

//go:embed seccomp.json
var seccompProfile string

// SeccompProfile returns the allow-list of system calls, as the JSON that follows "seccomp=" in a container's security
// options. It binds the guest under runc. gVisor answers the guest's calls itself and does not apply it.
func SeccompProfile() string { return seccompProfile }
