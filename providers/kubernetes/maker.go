package kubernetes

import (
	"cmp"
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
	// noteRecipe is a digest of all that decides a box's walls.
	noteRecipe = "plimsoll/recipe"
	// noteHolder changes with each attachment, so that one who has been replaced removes nothing.
	noteHolder = "plimsoll/holder"
)

type maker struct {
	*cluster
	spec   corev1.PodSpec
	recipe string
	// The first box sets these. Every later one must have its image, and until the tier is proved, its node.
	imageID, node string
}

func newMaker(c *cluster, spec corev1.PodSpec, handler string) *maker {
	recipe, _ := json.Marshal([]any{spec, handler})
	return &maker{cluster: c, spec: spec, recipe: record.Hash(recipe)}
}

func (m *maker) Create(ctx context.Context) (box.Box, error) {
	p := &pod{cluster: m.cluster, name: "plimsoll-" + strings.ToLower(check.NewID()), holder: check.NewID()}
	wanted := &corev1.Pod{Spec: m.spec, ObjectMeta: metav1.ObjectMeta{
		Name: p.name, Labels: map[string]string{label: "true"}, Annotations: map[string]string{noteRecipe: m.recipe, noteHolder: p.holder},
	}}
	wanted.Spec.NodeName = m.node
	// This step is not abandoned when ctx ends, since the cluster would finish it unseen.
	creating, cancel := context.WithTimeout(context.WithoutCancel(ctx), clusterTime)
	defer cancel()
	made := &corev1.Pod{}
	err := explain(m.pods("POST").Body(wanted).Do(creating).Into(made))
	if err == nil {
		made, err = m.awaitStart(ctx, made)
	}
	if err == nil && m.imageID == "" {
		m.imageID, m.node = made.Status.ContainerStatuses[0].ImageID, made.Spec.NodeName
	}
	return m.open(p, made, err)
}

// open attaches to a running pod, or destroys it.
func (m *maker) open(p *pod, made *corev1.Pod, err error) (box.Box, error) {
	if err == nil {
		err = readBack(&made.Spec, &m.spec)
	}
	if err == nil && (made.Annotations[noteRecipe] != m.recipe || made.Status.ContainerStatuses[0].ImageID != m.imageID) {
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

// Waiting for these would not help.
var hopeless = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError", "CreateContainerError"}

func (m *maker) awaitStart(ctx context.Context, made *corev1.Pod) (*corev1.Pod, error) {
	events, err := m.pods("GET").Param("watch", "true").Param("fieldSelector", "metadata.name="+made.Name).Watch(ctx)
	if err != nil {
		return nil, explain(err)
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		now, ok := event.Object.(*corev1.Pod)
		if !ok || event.Type == watch.Deleted {
			break
		}
		if made = now; isRunning(made) {
			return made, nil
		}
		if reason, _ := trouble(made); hasEnded(made) || slices.Contains(hopeless, reason) {
			break
		}
	}
	reason, message := trouble(made)
	if err = fmt.Errorf("the pod did not start: %s: %.300s", reason, message); reason == corev1.PodReasonUnschedulable {
		err = fmt.Errorf("%w: %w", box.ErrBusy, err)
	}
	return nil, err
}

func (m *maker) Attach(ctx context.Context, name string) (box.Box, error) {
	made, err := m.get(ctx, name)
	if apierrors.IsNotFound(err) || err == nil && (made.Labels[label] == "" || !isRunning(made)) {
		return nil, sandbox.ErrSandboxGone
	}
	p := &pod{cluster: m.cluster, name: name, holder: check.NewID(), kept: true}
	if err == nil {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, noteHolder, p.holder)
		err = m.client.Patch(types.MergePatchType).Namespace(m.namespace).Resource("pods").Name(name).Body(patch).Do(ctx).Error()
	}
	if err != nil {
		return nil, explain(err)
	}
	return m.open(p, made, nil)
}

func (m *maker) Discard(ctx context.Context, name string) error {
	made, err := m.get(ctx, name)
	if apierrors.IsNotFound(err) || err == nil && made.Labels[label] == "" {
		return nil
	}
	if err == nil {
		err = m.remove(ctx, name, nil)
	}
	return explain(err)
}

func isRunning(p *corev1.Pod) bool {
	return p.DeletionTimestamp == nil && len(p.Status.ContainerStatuses) > 0 && p.Status.ContainerStatuses[0].State.Running != nil
}

func hasEnded(p *corev1.Pod) bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

// ending is nil unless the container is known to have ended.
func ending(p *corev1.Pod) *corev1.ContainerStateTerminated {
	if len(p.Status.ContainerStatuses) == 0 {
		return nil
	}
	return p.Status.ContainerStatuses[0].State.Terminated
}

// trouble is the cluster's account of a pod that is not running.
func trouble(p *corev1.Pod) (reason, message string) {
	if end := ending(p); end != nil {
		return end.Reason, end.Message
	}
	for _, c := range p.Status.ContainerStatuses {
		if c.State.Waiting != nil {
			return c.State.Waiting.Reason, c.State.Waiting.Message
		}
	}
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Reason, c.Message
		}
	}
	return cmp.Or(p.Status.Reason, string(p.Status.Phase)), p.Status.Message
}
