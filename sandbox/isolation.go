package sandbox

import (
	"fmt"
	"slices"
	"strings"
)

// Isolation is a tier: how strongly the code is kept apart from the host. Greater is stronger. A floor is
// the weakest tier that a call accepts.
type Isolation int32

// The tiers, weakest first.
const (
	// IsolationNone as a floor accepts any tier. No result has it.
	IsolationNone Isolation = iota
	// IsolationProcess is a WebAssembly sandbox inside the host's own process.
	IsolationProcess
	// IsolationContainer is a container that shares the host's kernel.
	IsolationContainer
	// IsolationKernel is a container whose system calls go to a kernel in user space.
	IsolationKernel
	// IsolationVM is a virtual machine with a kernel of its own.
	IsolationVM
)

var isolationNames = []string{"none", "process", "container", "kernel", "vm"}

// ParseIsolation reads a tier's name, in any case.
func ParseIsolation(name string) (Isolation, error) {
	if i := slices.Index(isolationNames, strings.ToLower(strings.TrimSpace(name))); i >= 0 {
		return Isolation(i), nil
	}
	return 0, fmt.Errorf("unknown isolation tier %q: use process, container, kernel or vm", name)
}

// String returns the tier's name.
func (i Isolation) String() string { return enumName(isolationNames, "isolation", i) }

// MarshalText implements [encoding.TextMarshaler].
func (i Isolation) MarshalText() ([]byte, error) { return []byte(i.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (i *Isolation) UnmarshalText(text []byte) (err error) {
	*i, err = ParseIsolation(string(text))
	return err
}

// Evidence is why a provider reports its tier. It is the provider's own observation, not remote
// attestation.
type Evidence struct {
	// Digest names the engine or image that runs the code, as "sha256:<hex>".
	Digest string
	// Facts are what the configuration and the start-up run showed.
	Facts []string
}

func enumName[E ~int32](names []string, kind string, e E) string {
	if e < 0 || int(e) >= len(names) {
		return fmt.Sprintf("%s(%d)", kind, int32(e))
	}
	return names[e]
}
