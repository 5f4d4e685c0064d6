package kubernetes_test

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/conformance"
	"github.com/plimsoll-sandbox/plimsoll/providers/kubernetes"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func start(t *testing.T, config kubernetes.Config) *sandbox.Provider {
	t.Helper()
	config.Image = image
	provider, err := kubernetes.New(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Close() })
	return provider
}

func python(code string) sandbox.Request {
	return sandbox.Request{Language: sandbox.LanguagePython, Code: code, Timeout: 2 * time.Minute}
}

func TestTheChart(t *testing.T) {
	t.Parallel()
	r := install(t, "--set=minIsolation=container")
	c := r.client()
	t.Run("conformance", func(t *testing.T) { conformance.RunRemote(t, c) })
	t.Run("the rest of conformance, with the chart's rights", func(t *testing.T) {
		conformance.RunGrants(t, start(t, kubernetes.Config{Kubeconfig: r.kubeconfig(t), Namespace: r.boxes}))
	})
	t.Run("the rights go no further", func(t *testing.T) {
		as := "--kubeconfig=" + r.kubeconfig(t)
		for _, action := range []string{"get secrets -n " + r.boxes, "get secrets -n " + r.name, "create pods -n " + r.name, "get nodes"} {
			if answer, _ := try("", "kubectl", strings.Fields(as+" auth can-i "+action)...); !strings.HasSuffix(answer, "no") {
				t.Errorf("%s: %s", action, answer)
			}
		}
		run := []string{as, "-n", r.boxes, "run", "p", "--dry-run=server", "--image", image}
		kubectl(run...)
		if _, err := try("", "kubectl", append(run, "--privileged")...); err == nil || !strings.Contains(err.Error(), "PodSecurity") {
			t.Error("a privileged pod gave", err)
		}
	})
	t.Run("a session outlives a rolling restart, and an outage", func(t *testing.T) {
		options := client.SessionOptions{Key: "lasting"}
		Value(t, Must(c.OpenSession(t.Context(), options)), "var n = 42")
		kubectl("-n", r.name, "rollout", "restart", "deployment")
		kubectl("-n", r.name, "rollout", "status", "deployment", "--timeout=5m")
		Eventually(t, "the old replicas are gone", func() bool { return len(pods(r.name)) == 2 })
		session := Must(r.client().OpenSession(t.Context(), options))
		r.database.Crash()
		_, err := session.Run(t.Context(), JS("n++"))
		if err == nil || !strings.Contains(err.Error(), "the database") {
			t.Error("with no database:", err)
		}
		if r.database.Start(); Value(t, session, "n") != "42" {
			t.Error("the variable changed")
		}
	})
}

// The values are those of docs/kubernetes.md, so the floor is the chart's own.
func TestTheChartOnGVisor(t *testing.T) {
	t.Parallel()
	r := install(t, "--set=boxes.runtimeClass=gvisor")
	c := r.client()
	if desc := Must(c.Describe(t.Context())).Description; desc.Isolation != sandbox.IsolationKernel {
		t.Fatalf("got %+v", desc)
	}
	t.Run("conformance", func(t *testing.T) { conformance.RunRemote(t, c) })
	t.Run("grants", func(t *testing.T) {
		conformance.RunGrants(t, start(t, kubernetes.Config{Kubeconfig: r.kubeconfig(t), Namespace: r.boxes, RuntimeClass: "gvisor"}))
	})
}

// GKE Autopilot gives every container such a limit, and a LimitRange does the same here.
func TestAnAddedLimitOnStorageIsAccepted(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	const limits = "{apiVersion: v1, kind: LimitRange, metadata: {name: storage}, spec: {limits: [{type: Container, default: {ephemeral-storage: 1Gi}}]}}"
	Must(try(limits, "kubectl", "-n", namespace, "create", "-f", "-"))
	Value(t, Session(t, start(t, kubernetes.Config{Namespace: namespace, Boxes: sandbox.Boxes{PoolSize: -1}})), "1")
	if added := kubectl("-n", namespace, "get", "pods", "-o=jsonpath={..limits.ephemeral-storage}"); !strings.Contains(added, "1Gi") {
		t.Errorf("the cluster added the limit %q", added)
	}
}

func TestANameProvesNothing(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	for class, want := range map[string]string{"kata": "forks show in another box", "gvisor-fake": "named like gVisor", "plain": ""} {
		Must(try(fmt.Sprintf("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: %s}, handler: runc}", class), "kubectl", "apply", "-f", "-"))
		config := kubernetes.Config{Namespace: namespace, RuntimeClass: class, Image: image, Boxes: sandbox.Boxes{PoolSize: -1}}
		if want == "" {
			if tier := start(t, config).Describe().Isolation; tier != sandbox.IsolationContainer {
				t.Error("runc gave", tier)
			}
		} else if _, err := kubernetes.New(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("runc named %s gave %v", class, err)
		}
	}
	Eventually(t, "no pod is left", func() bool { return len(pods(namespace)) == 0 })
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	for want, config := range map[string]kubernetes.Config{
		"SANDBOX_KUBERNETES_IMAGE": {},
		`the RuntimeClass "none"`:  {Image: image, RuntimeClass: "none"},
		"InvalidImageName":         {Image: "Not/A/Name!", Namespace: namespace},
		`"none" not found`:         {Image: image, Namespace: "none"},
	} {
		if _, err := kubernetes.New(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAPodsWallsAndItsLoss(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	provider := start(t, kubernetes.Config{Namespace: namespace, Boxes: sandbox.Boxes{PoolSize: -1, Processes: 100, Limits: sandbox.Limits{MemoryBytes: 512 << 20}}})
	Eventually(t, "the start-up run's pod is gone", func() bool { return len(pods(namespace)) == 0 })
	session := Session(t, provider)
	run := func(req sandbox.Request) sandbox.Result { return Must(session.Run(t.Context(), req)) }
	Value(t, session, "var n = 1; require('fs').writeFileSync('a', 'saved'); console.log('a secret')")
	first := pods(namespace)[0]
	if log := kubectl("-n", namespace, "logs", first); log != "" {
		t.Error("the node has logged", log)
	}

	listener := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", nodeAddress+":0"))
	defer listener.Close()
	connect := fmt.Sprintf("import socket; socket.create_connection(('%s', %d))", nodeAddress, listener.Addr().(*net.TCPAddr).Port)
	kubectl("-n", namespace, "exec", first, "--", "python3", "-c", connect) // The control: the pod itself has a network.
	for code, want := range map[string]string{
		connect: "PermissionError",
		"open('/var/run/secrets/kubernetes.io/serviceaccount/token')":               "FileNotFoundError",
		"open('/dev/termination-log', 'w')":                                         "PermissionError",
		"import subprocess\nfor i in range(200): subprocess.Popen(['sleep', '99'])": "BlockingIOError",
	} {
		if res := run(python(code)); res.Error == nil || res.Error.Name != want {
			t.Errorf("%s gave %s, %+v", code, res.Outcome, res.Error)
		}
	}
	if res := run(python("hog = []\nwhile True: hog.append(b'x' * 2**24)")); res.Outcome != sandbox.OutcomeOutOfMemory {
		t.Error("filling the memory gave", res.Outcome)
	}

	Value(t, session, "var n = 1")
	kubectl("-n", namespace, "delete", "pods", "--all")
	// A pod's container outlasts the pod by a moment, in which a cell still runs, or is lost.
	var res sandbox.Result
	Eventually(t, "the session has a new box", func() bool {
		res = run(JS("typeof n + require('fs').readFileSync('a')"))
		return res.State.FreshInterpreter
	})
	if res.Value != "'undefinedsaved'" {
		t.Errorf("after a deletion between calls: %s, %+v", res.Value, res.State)
	}
	req := python("open('a', 'w').write('not saved'); print('running', flush=True, end='')\nwhile True: pass")
	req.OnOutput = func(sandbox.Chunk) { kubectl("-n", namespace, "delete", "pods", "--all", "--wait=false") }
	if res := run(req); res.Outcome != sandbox.OutcomeLost || res.State.StateKept || !res.State.FilesPersist || res.Stdout.TotalBytes == 0 {
		t.Errorf("a deletion in mid-call gave %s, %+v", res.Outcome, res.State)
	}
	if res := run(python("open('a').read()")); res.Value != "'saved'" || !res.State.FreshInterpreter {
		t.Errorf("after it: %s, %+v", res.Value, res.State)
	}

	kubectl("-n", namespace, "create", "quota", "none", "--hard=pods=0")
	Eventually(t, "the quota is in force", func() bool {
		return kubectl("-n", namespace, "get", "quota/none", "-o=jsonpath={.status.used.pods}") != ""
	})
	_, err := provider.Sandbox.Run(t.Context(), JS("1"))
	Refused(t, err, sandbox.ReasonCapacity, "exceeded quota")
}
