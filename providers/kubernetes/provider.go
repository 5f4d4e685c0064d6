package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// annotationSpecDigest holds a digest of all that decides a box's isolation. A kept box is used only
	// if it has the present one.
	annotationSpecDigest = "plimsoll/recipe"
	// annotationHolder changes whenever a host attaches, so that a host which has been replaced does not
	// remove the pod.
	annotationHolder = "plimsoll/holder"
)

// A boxProvider is the pool's [box.Provider]: it makes pods, and finds kept ones.
type boxProvider struct {
	*cluster
	spec       corev1.PodSpec
	specDigest string
	// The first box sets these. Every later box must have the same image and, until the tier is proved,
	// the same node.
	imageID, node string
}

func newBoxProvider(c *cluster, spec corev1.PodSpec, handler string) *boxProvider {
	encoded, _ := json.Marshal([]any{spec, handler})
	return &boxProvider{cluster: c, spec: spec, specDigest: record.Hash(encoded)}
}

func (b *boxProvider) Create(ctx context.Context) (box.Box, error) {
	p := &pod{cluster: b.cluster, name: "plimsoll-" + strings.ToLower(check.NewID()), holder: check.NewID()}
	wanted := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:        p.name,
			Labels:      map[string]string{label: "true"},
			Annotations: map[string]string{annotationSpecDigest: b.specDigest, annotationHolder: p.holder},
		},
		Spec: b.spec,
	}
	wanted.Spec.NodeName = b.node
	// This request is not abandoned when ctx ends, because the cluster would finish it anyway, and leave a
	// pod that nobody knows of.
	creating, cancel := context.WithTimeout(context.WithoutCancel(ctx), clusterTime)
	defer cancel()
	made := &corev1.Pod{}
	err := publicError(b.pods("POST").Body(wanted).Do(creating).Into(made))
	if err == nil {
		made, err = b.awaitStart(ctx, made)
	}
	if err == nil && b.imageID == "" {
		b.imageID = made.Status.ContainerStatuses[0].ImageID
		b.node = made.Spec.NodeName
	}
	return b.open(p, made, err)
}

// open checks a running pod and attaches to it. If that fails, or err is already set, it destroys the
// pod.
func (b *boxProvider) open(p *pod, made *corev1.Pod, err error) (box.Box, error) {
	if err == nil {
		err = readBack(&made.Spec, &b.spec)
	}
	if err == nil && (made.Annotations[annotationSpecDigest] != b.specDigest || made.Status.ContainerStatuses[0].ImageID != b.imageID) {
		err = errors.New("the pod's image or settings are not those of the start-up run: name the image by its digest")
	}
	if err == nil {
		err = p.exec(box.Supervisor, "attach")
	}
	if err != nil {
		p.Destroy()
		return nil, err
	}
	return p, nil
}

// fatalReasons are the reasons for a container's waiting that more waiting would not cure.
var fatalReasons = []string{
	"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName",
	"CreateContainerConfigError", "CreateContainerError",
}

// awaitStart watches a new pod, and returns its state once it runs. A pod that no node has room for is
// [box.ErrBusy].
func (b *boxProvider) awaitStart(ctx context.Context, made *corev1.Pod) (*corev1.Pod, error) {
	events, err := b.pods("GET").Param("watch", "true").Param("fieldSelector", "metadata.name="+made.Name).Watch(ctx)
	if err != nil {
		return nil, publicError(err)
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		now, ok := event.Object.(*corev1.Pod)
		if !ok || event.Type == watch.Deleted {
			break
		}
		made = now
		if isRunning(made) {
			return made, nil
		}
		if reason, _ := notRunningReason(made); hasEnded(made) || slices.Contains(fatalReasons, reason) {
			break
		}
	}
	reason, message := notRunningReason(made)
	err = fmt.Errorf("the pod did not start: %s: %.300s", reason, message)
	if reason == corev1.PodReasonUnschedulable {
		err = fmt.Errorf("%w: %w", box.ErrBusy, err)
	}
	return nil, err
}

// Attach marks a kept pod as this host's, and then connects to it.
func (b *boxProvider) Attach(ctx context.Context, name string) (box.Box, error) {
	made, err := b.get(ctx, name)
	if apierrors.IsNotFound(err) || err == nil && (made.Labels[label] == "" || !isRunning(made)) {
		return nil, sandbox.ErrSandboxGone
	}
	p := &pod{cluster: b.cluster, name: name, holder: check.NewID(), kept: true}
	if err == nil {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, annotationHolder, p.holder)
		err = b.client.Patch(types.MergePatchType).Namespace(b.namespace).Resource("pods").Name(name).Body(patch).Do(ctx).Error()
	}
	if err != nil {
		return nil, publicError(err)
	}
	return b.open(p, made, nil)
}

func (b *boxProvider) Discard(ctx context.Context, name string) error {
	made, err := b.get(ctx, name)
	if apierrors.IsNotFound(err) || err == nil && made.Labels[label] == "" {
		return nil
	}
	if err == nil {
		err = b.remove(ctx, name, nil)
	}
	return publicError(err)
}
