package kubernetes_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

const (
	// nodeAddress is the test cluster's, and exists only in its network namespace.
	nodeAddress = "10.200.0.1"
	image       = "plimsoll/sandbox:latest"
)

// TestMain moves into the test cluster's network.
func TestMain(m *testing.M) {
	if dir := os.Getenv("TEST_CLUSTER"); dir != "" && os.Getenv("KUBECONFIG") != dir+"/kubeconfig" {
		const script = "../../deploy/test-cluster.sh"
		panic(syscall.Exec(script, slices.Concat([]string{script, "run"}, os.Args), os.Environ()))
	}
	m.Run()
}

func needCluster(t *testing.T) {
	if os.Getenv("TEST_CLUSTER") == "" {
		Skip(t, "TEST_CLUSTER is not set: run `export $(make -s test-cluster)`")
	}
}

func try(stdin, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...) //nolint:noctx // It must also run after the test has ended.
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %q: %w\n%s", program, args, err, output)
	}
	return strings.TrimSpace(string(output)), err
}

func kubectl(args ...string) string { return Must(try("", "kubectl", args...)) }

// A release is the installed chart, with a database of its own.
type release struct {
	name, boxes string
	token       string
	roots       *x509.CertPool
	database    *Postgres
}

func install(t *testing.T, values ...string) *release {
	needCluster(t)
	name := fmt.Sprint("r", time.Now().UnixMilli())
	r := &release{name: name, boxes: name + "-boxes", roots: x509.NewCertPool(), database: NewPostgres(t)}
	kubectl("create", "namespace", name)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(try("", "kubectl", "logs", "-n", name, "--selector=app.kubernetes.io/name=plimsoll", "--tail=60"))
		}
		_, _ = try("", "helm", "uninstall", "-n", name, name)
		kubectl("delete", "namespace", "--wait=false", name)
	})
	cert, key := Certificate(t)
	r.roots.AppendCertsFromPEM(Must(os.ReadFile(cert)))
	callers := filepath.Join(t.TempDir(), "callers.yaml")
	r.token = strings.TrimSpace(string(Must(exec.CommandContext(t.Context(), "../../bin/plimsoll", "callers", "create", "app", "--file", callers).Output())))
	kubectl("-n", name, "create", "secret", "tls", "tls", "--cert", cert, "--key", key)
	kubectl("-n", name, "create", "secret", "generic", "callers", "--from-file", callers)
	kubectl("-n", name, "create", "secret", "generic", "database", "--from-literal=url=postgres://plimsoll@"+relay(t, r.database.Socket)+"/postgres")
	Must(try("", "helm", slices.Concat([]string{
		"install", name, "../../deploy/helm/plimsoll", "-n", name, "--wait", "--timeout=5m",
		"--set=image=plimsoll/daemon:latest,boxes.image=" + image + ",resources.requests.cpu=10m",
		"--set=secrets.tls=tls,secrets.callers=callers,secrets.database=database,env.PLIMSOLL_QUEUE_WAIT=2m,boxes.max=16",
	}, values)...))
	return r
}

// relay lets the pods reach a Unix socket.
func relay(t *testing.T, socket string) (address string) {
	listener := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", nodeAddress+":0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				if back, err := new(net.Dialer).DialContext(t.Context(), "unix", socket); err == nil {
					go func() { _, _ = io.Copy(back, conn); _ = back.Close() }()
					_, _ = io.Copy(conn, back)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

// client sends each request to the next replica. The cluster has no kube-proxy to do that.
func (r *release) client() *client.Client {
	replicas := strings.Fields(kubectl("-n", r.name, "get", "pods", "-o=jsonpath={.items[*].status.podIP}"))
	transport := &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: r.roots, ServerName: "127.0.0.1"}}
	for i := range replicas {
		replicas[i] += ":8750"
	}
	return Must(client.New(client.Config{URL: "https://" + replicas[0], Token: r.token, Transport: &Balancer{Hosts: replicas, Next: transport}}))
}

// kubeconfig has the rights that the chart gives the daemon, and no others.
func (r *release) kubeconfig(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	Must(0, os.WriteFile(path, []byte(kubectl("config", "view", "--raw")), 0o600))
	kubectl("--kubeconfig", path, "config", "set-credentials", "admin", "--token", kubectl("-n", r.name, "create", "token", r.name))
	return path
}

// newNamespace is for a provider in the test's own process.
func newNamespace(t *testing.T) string {
	needCluster(t)
	name := fmt.Sprint("n", time.Now().UnixMilli(), "-", namespaces.Add(1))
	kubectl("create", "namespace", name)
	t.Cleanup(func() { kubectl("delete", "namespace", "--wait=false", name) })
	kubectl("-n", name, "wait", "--for=create", "serviceaccount/default")
	return name
}

var namespaces atomic.Int64

func pods(namespace string) []string {
	return strings.Fields(kubectl("-n", namespace, "get", "pods", "-o=jsonpath={.items[*].metadata.name}"))
}
