package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A runtimeClass is a RuntimeClass's name and handler. Both are empty for the nodes' default runtime.
type runtimeClass struct{ name, handler string }

// tier returns the isolation that the start-up runs show, and adds its facts to the proof. It fails if
// the runs disagree with the runtime's name, or do not show the limits.
func (c runtimeClass) tier(proof *box.Proof, config *box.Config, sharedKernel func() (string, error)) (sandbox.Isolation, error) {
	names := c.name + " " + c.handler
	tier := sandbox.IsolationContainer
	limits := "read back from the pod and tried in it"
	err := proof.CheckRlimit(config)
	switch {
	case box.NamedLikeGVisor(names) && proof.Kernel == "":
		return 0, errors.New("the image is too old to tell which kernel it runs on: build it again with make docker-images")
	case box.NamedLikeGVisor(names) && !proof.GVisor():
		return 0, fmt.Errorf("the RuntimeClass %q is named like gVisor, but code in it runs on another kernel", c.name)
	case proof.GVisor() && !box.NamedLikeGVisor(c.handler):
		return 0, fmt.Errorf("the pods run on gVisor, but their handler is %q: use a RuntimeClass whose handler has runsc or gvisor in its name", c.handler)
	case proof.GVisor():
		tier = sandbox.IsolationKernel
		limits = "read back from the pod"
		proof.Facts = append(proof.Facts, box.GVisorFact)
	default:
		err = cmp.Or(err, proof.CheckCgroup(config))
	}
	if err == nil && strings.Contains(strings.ToLower(names), "kata") {
		var why string
		if why, err = sharedKernel(); why != "" {
			return 0, fmt.Errorf("the RuntimeClass %q is named like Kata, but a box has no kernel of its own: %s", c.name, why)
		}
		tier = sandbox.IsolationVM
		proof.Facts = append(proof.Facts, box.OwnKernelFact+", with both boxes on one node")
	}
	proof.Facts = append(proof.Facts, config.Summary()+", "+limits, "the runtime's handler is "+cmp.Or(c.handler, "the node's default"))
	return tier, err
}
