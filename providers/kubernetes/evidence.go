package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A runtimeClass is what the cluster's configuration says. Both names are empty for the nodes' default.
type runtimeClass struct{ name, handler string }

// judge holds the runs against the configuration, and adds its facts to the proof.
func (c runtimeClass) judge(proof *box.Proof, config *box.Config, sharedKernel func() (string, error)) (sandbox.Isolation, error) {
	names := c.name + " " + c.handler
	tier, limits, err := sandbox.IsolationContainer, "read back from the pod and tried in it", proof.CheckRlimit(config)
	switch {
	case box.SoundsLikeGVisor(names) && proof.Kernel == "":
		return 0, errors.New("the image is too old to tell which kernel it runs on: build it again with make docker-images")
	case box.SoundsLikeGVisor(names) && !proof.GVisor():
		return 0, fmt.Errorf("the RuntimeClass %q is named like gVisor, but code in it runs on another kernel", c.name)
	case proof.GVisor() && !box.SoundsLikeGVisor(c.handler):
		return 0, fmt.Errorf("the pods run on gVisor, but their handler is %q: use a RuntimeClass whose handler has runsc or gvisor in its name", c.handler)
	case proof.GVisor():
		tier, limits = sandbox.IsolationKernel, "read back from the pod"
		proof.Facts = append(proof.Facts, box.GVisorFact)
	default:
		err = cmp.Or(err, proof.CheckCgroup(config))
	}
	if err == nil && strings.Contains(strings.ToLower(names), "kata") {
		var why string
		if why, err = sharedKernel(); why != "" {
			return 0, fmt.Errorf("the RuntimeClass %q is named like Kata, but a box has no kernel of its own: %s", c.name, why)
		}
		tier, proof.Facts = sandbox.IsolationVM, append(proof.Facts, box.OwnKernelFact+", with both boxes on one node")
	}
	proof.Facts = append(proof.Facts, config.Summary()+", "+limits, "the runtime's handler is "+cmp.Or(c.handler, "the node's default"))
	return tier, err
}
