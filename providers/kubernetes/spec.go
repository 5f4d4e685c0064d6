package kubernetes

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// boxLife is when the cluster ends a box, whatever becomes of its daemon.
const boxLife = 30 * 24 * time.Hour

// newSpec returns the pod that every box is. The supervisor runs as root with only the capabilities
// that it needs to run guest code as another user.
func newSpec(config *Config, boxes *box.Config) corev1.PodSpec {
	bytes := func(n int64) *resource.Quantity { return resource.NewQuantity(n, resource.BinarySI) }
	resources := func(memory int64, cpus float64) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceMemory: *bytes(memory),
			corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(cpus*1000), resource.DecimalSI),
		}
	}
	memory := boxes.Limits.MemoryBytes
	if boxes.OwnKernel {
		memory += box.GVisorMemory
	}
	container := corev1.Container{
		Name:                     "box",
		Image:                    config.Image,
		ImagePullPolicy:          corev1.PullIfNotPresent,
		WorkingDir:               "/",
		Command:                  []string{box.Supervisor, "await"},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		// Most boxes are idle, so the scheduler is asked for little more than an idle one uses.
		Resources: corev1.ResourceRequirements{
			Limits:   resources(memory, boxes.CPUs),
			Requests: resources(min(memory, 256<<20), min(boxes.CPUs, 0.02)),
		},
		SecurityContext: &corev1.SecurityContext{
			RunAsUser:                new(int64(0)),
			RunAsGroup:               new(int64(0)),
			ReadOnlyRootFilesystem:   new(true),
			AllowPrivilegeEscalation: new(false),
			Capabilities: &corev1.Capabilities{
				Drop: []corev1.Capability{"ALL"},
				Add:  []corev1.Capability{"SETUID", "SETGID", "KILL", "CHOWN"},
			},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
	spec := corev1.PodSpec{
		RestartPolicy:                 corev1.RestartPolicyNever,
		ActiveDeadlineSeconds:         new(int64(boxLife.Seconds())),
		TerminationGracePeriodSeconds: new(int64(0)),
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		Hostname:                      "sandbox",
		// Without these, the box would be told the cluster's DNS settings.
		DNSPolicy: corev1.DNSNone,
		DNSConfig: &corev1.PodDNSConfig{Nameservers: []string{"127.0.0.1"}},
	}
	for _, mount := range protocol.Mounts(boxes.Limits.DiskBytes) {
		name := path.Base(mount.Dir)
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{
			Name:      name,
			MountPath: mount.Dir,
		})
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
			EmptyDir: &corev1.EmptyDirVolumeSource{
				Medium:    corev1.StorageMediumMemory,
				SizeLimit: bytes(mount.Bytes),
			},
		}})
	}
	spec.Containers = []corev1.Container{container}
	if config.RuntimeClass != "" {
		spec.RuntimeClassName = &config.RuntimeClass
	}
	if config.PullSecret != "" {
		spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: config.PullSecret}}
	}
	return spec
}

// readBack fails if an admission webhook has changed a pod's isolation, or has added something to the
// pod.
func readBack(got, want *corev1.PodSpec) error {
	gotFields := isolationFields(got)
	wantFields := isolationFields(want)
	for _, name := range slices.Sorted(maps.Keys(wantFields)) {
		if !equality.Semantic.DeepEqual(gotFields[name], wantFields[name]) {
			return fmt.Errorf("the cluster changed the box's pod, in its %s: keep sidecars and other mutations out of its namespace", name)
		}
	}
	return nil
}

// isolationFields returns, by name, the fields of a pod that its isolation depends on. A cluster may
// confine a box further: GKE Autopilot, or a LimitRange, adds a limit on ephemeral storage.
func isolationFields(pod *corev1.PodSpec) map[string]any {
	container := &pod.Containers[0]
	limits := container.Resources.Limits.DeepCopy()
	delete(limits, corev1.ResourceEphemeralStorage)
	return map[string]any{
		"containers":       []int{len(pod.Containers), len(pod.InitContainers)},
		"RuntimeClass":     pod.RuntimeClassName,
		"volumes":          []any{pod.Volumes, container.VolumeMounts},
		"namespaces":       []any{pod.HostNetwork, pod.HostPID, pod.HostIPC, pod.ShareProcessNamespace},
		"command":          container.Command,
		"limits":           limits,
		"security context": container.SecurityContext,
		"hooks or probes":  []any{container.Lifecycle, container.StartupProbe, container.LivenessProbe, container.ReadinessProbe},
	}
}
