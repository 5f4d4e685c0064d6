package kubernetes

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestAChangedPodIsRefusedByThePartThatChanged(t *testing.T) {
	boxes, err := box.Configure(sandbox.Boxes{})
	if err != nil {
		t.Fatal(err)
	}
	want := newSpec(&Config{RuntimeClass: "gvisor"}, &boxes)
	for part, change := range map[string]func(*corev1.PodSpec){
		"containers":       func(p *corev1.PodSpec) { p.InitContainers = []corev1.Container{{Name: "sidecar"}} },
		"RuntimeClass":     func(p *corev1.PodSpec) { p.RuntimeClassName = nil },
		"volumes":          func(p *corev1.PodSpec) { p.Volumes[0].EmptyDir.SizeLimit = nil },
		"namespaces":       func(p *corev1.PodSpec) { p.HostPID = true },
		"command":          func(p *corev1.PodSpec) { p.Containers[0].Command = []string{"sh"} },
		"limits":           func(p *corev1.PodSpec) { p.Containers[0].Resources.Limits["memory"] = resource.MustParse("64Gi") },
		"security context": func(p *corev1.PodSpec) { p.Containers[0].SecurityContext.Privileged = new(true) },
		"hooks or probes":  func(p *corev1.PodSpec) { p.Containers[0].LivenessProbe = &corev1.Probe{} },
	} {
		got := want.DeepCopy()
		change(got)
		if err := readBack(got, &want); err == nil || !strings.Contains(err.Error(), "in its "+part) {
			t.Errorf("changing its %s gave %v", part, err)
		}
	}
}
