package kubernetes

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

func isRunning(p *corev1.Pod) bool {
	return p.DeletionTimestamp == nil && len(p.Status.ContainerStatuses) > 0 && p.Status.ContainerStatuses[0].State.Running != nil
}

func hasEnded(p *corev1.Pod) bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

// termination returns how the pod's container ended, or nil if it is not known to have ended.
func termination(p *corev1.Pod) *corev1.ContainerStateTerminated {
	if len(p.Status.ContainerStatuses) == 0 {
		return nil
	}
	return p.Status.ContainerStatuses[0].State.Terminated
}

// notRunningReason returns the cluster's most specific account of why a pod is not running.
func notRunningReason(p *corev1.Pod) (reason, message string) {
	if end := termination(p); end != nil {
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
