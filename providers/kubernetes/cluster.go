package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
)

const (
	// label is on every box, for the sweep and for a NetworkPolicy.
	label = "plimsoll/box"
	// clusterTime is how long the cluster has for one request.
	clusterTime = 30 * time.Second
	sweepEvery  = time.Minute
	// startTime is longer than any daemon waits for a pod to start, so a pod that is pending for longer
	// has no user.
	startTime = 10 * time.Minute
)

// A cluster is a client for one namespace's pods. It needs only two kinds of object, so it avoids the
// generated clientset, which would link in every API group.
type cluster struct {
	config    *rest.Config
	client    *rest.RESTClient
	namespace string
}

// connect makes a client, and sweeps once, which also shows that the cluster can be reached.
func connect(ctx context.Context, kubeconfig, namespace string) (*cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: set KUBECONFIG, or run in a pod")
	}
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	own, _, err := loader.Namespace()
	if err = errors.Join(err, corev1.AddToScheme(scheme), nodev1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config.APIPath = "/api"
	config.GroupVersion = &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent = "plimsoll"
	config.QPS = -1 // The client has no rate limit: MaxBoxes and the server's own fairness bound the rate.
	c := &cluster{config: config, namespace: cmp.Or(namespace, own)}
	c.client, err = rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return c, c.sweep(ctx)
}

func (c *cluster) pods(verb string) *rest.Request {
	return c.client.Verb(verb).Namespace(c.namespace).Resource("pods")
}

func (c *cluster) get(ctx context.Context, name string) (*corev1.Pod, error) {
	var pod corev1.Pod
	return &pod, c.pods("GET").Name(name).Do(ctx).Into(&pod)
}

// remove deletes a pod, if it meets the preconditions, which may be nil. A pod that is already gone is
// no error.
func (c *cluster) remove(ctx context.Context, name string, only *metav1.Preconditions) error {
	err := c.pods("DELETE").Name(name).Body(&metav1.DeleteOptions{Preconditions: only}).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// handler returns the name of the runtime that a RuntimeClass selects on the nodes.
func (c *cluster) handler(ctx context.Context, class string) (string, error) {
	var found nodev1.RuntimeClass
	err := c.client.Get().AbsPath("/apis/node.k8s.io/v1").Resource("runtimeclasses").Name(class).Do(ctx).Into(&found)
	return found.Handler, err
}

// sweep removes the boxes that have ended by themselves or never started, whoever made them.
func (c *cluster) sweep(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, clusterTime)
	defer cancel()
	var list corev1.PodList
	err := c.pods("GET").Param("labelSelector", label).Param("fieldSelector", "status.phase!=Running").Do(ctx).Into(&list)
	for _, pod := range list.Items {
		// A pod that has only just ended stays, since its daemon may still be asking why.
		end := termination(&pod)
		justEnded := end != nil && time.Since(end.FinishedAt.Time) < exitStatusTime
		neverStarted := pod.Status.Phase == corev1.PodPending && time.Since(pod.CreationTimestamp.Time) > startTime
		if (hasEnded(&pod) && !justEnded) || neverStarted {
			err = cmp.Or(err, c.remove(ctx, pod.Name, nil))
		}
	}
	return err
}

func (c *cluster) keepSweeping() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		for {
			select {
			case <-time.After(sweepEvery):
				_ = c.sweep(ctx) // There is another in a minute.
			case <-ctx.Done():
				return
			}
		}
	}()
	return cancel
}

// publicError returns an error that a caller of the daemon may see, marked if it is temporary. It drops
// the text of a network error, which holds the cluster's address.
func publicError(err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return nil
	case !ok:
		return fmt.Errorf("%w: the cluster cannot be reached", box.ErrUnavailable)
	case status.ErrStatus.Code >= http.StatusInternalServerError:
		return fmt.Errorf("%w: %w", box.ErrUnavailable, status)
	case apierrors.IsTooManyRequests(err), apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota"):
		return fmt.Errorf("%w: %w", box.ErrBusy, status)
	}
	return status
}
