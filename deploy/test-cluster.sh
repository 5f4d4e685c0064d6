#!/usr/bin/env bash
# A one-node Kubernetes cluster for the tests, in mount, network and PID namespaces of its own.
#   start        starts it afresh with the images of the engine at DOCKER_HOST, and prints only the TEST_CLUSTER line
#   run COMMAND  runs a command in its network, with KUBECONFIG set
#   stop
set -euo pipefail
self=$(realpath "$0")
PATH=$(dirname "$self")/../.tools/kubernetes/bin:$PATH:/usr/sbin:/sbin
state=${TEST_CLUSTER:-/var/lib/plimsoll-cluster}
node_address=10.200.0.1
service_address=10.96.0.1

die() {
  echo "test-cluster: $*" >&2
  exit 1
}

# holder prints the pid of the process that holds the namespaces. After a crash the number may be someone else's.
holder() {
  local pid
  pid=$(cat "$state/pid" 2>/dev/null) && grep -qsF "$state" "/proc/$pid/cmdline" && echo "$pid"
}

inside() { nsenter --net --target "$(holder)" env "KUBECONFIG=$state/kubeconfig" "$@"; }

# await WHAT COMMAND... repeats the command until it succeeds.
await() {
  local deadline=$((SECONDS + 180))
  until "${@:2}" >/dev/null 2>&1; do
    [ $SECONDS -lt $deadline ] || die "gave up waiting for $1. The logs are in $state."
    sleep 0.3
  done
}

configure() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  openssl genrsa -out accounts.key 2048 2>/dev/null
  mkdir cni
  cat >kubeconfig <<YAML
{ apiVersion: v1, kind: Config, current-context: test,
  clusters: [{ name: test, cluster: { server: "https://$node_address", certificate-authority: $state/pki/apiserver.crt } }],
  users: [{ name: admin, user: { token: "$token" } }],
  contexts: [{ name: test, context: { cluster: test, user: admin } }] }
YAML
  cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$state/containerd.sock
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
failSwapOn: false
resolvConf: ""
podLogsDir: $state/logs
volumePluginDir: $state/plugins
evictionHard: { memory.available: 1Mi }
imageGCHighThresholdPercent: 100
# Without a cgroup for each pod, the code that resizes one can crash the kubelet.
featureGates: { KubeletInUserNamespace: true, InPlacePodVerticalScaling: false }
YAML
  cat >cni/10-test.conflist <<JSON
{ "cniVersion": "0.4.0", "name": "test", "plugins": [{ "type": "ptp",
  "ipam": { "type": "host-local", "subnet": "10.201.0.0/16", "routes": [{ "dst": "0.0.0.0/0" }], "dataDir": "$state/addresses" } }] }
JSON
  cat >containerd.toml <<TOML
version = 2
root = "$state/containerd"
state = "$state/run"
grpc = { address = "$state/containerd.sock" }
plugins."io.containerd.internal.v1.opt" = { path = "$state/opt" }
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "plimsoll/pause:latest"
restrict_oom_score_adj = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$state/cni" }
containerd.runtimes.runc = { runtime_type = "io.containerd.runc.v2" }
containerd.runtimes.runsc = { runtime_type = "io.containerd.runsc.v1" }
TOML
}

install_runtimes() {
  local deploy
  deploy=$(dirname "$self")
  # Under sudo the caller's home may still be set, and root must not fill the caches there.
  [ -z "${SUDO_USER:-}" ] || { export HOME=~root && unset XDG_CACHE_HOME; }
  "$deploy/containerd/build.sh" bin
  PATH=$state/bin:$PATH "$deploy/../docker/install-gvisor.sh" --bin-dir gvisor --config gvisor/unused.json >/dev/null
  # As it starts, gVisor's shim shields itself from the OOM killer, which takes CAP_SYS_RESOURCE. A CI machine may lack
  # that. The shim goes on unshielded only in a user namespace, so that one step is shown the ID map of one.
  echo "0 0 65536" >uid_map
  install /dev/stdin bin/containerd-shim-runsc-v1 <<SH
#!/bin/sh
case " \$* " in *" start "*) mount --bind $state/uid_map /proc/\$\$/uid_map ;; esac
exec $state/gvisor/containerd-shim-runsc-v1 "\$@"
SH
}

# node is the first process of the namespaces. The cluster ends with it.
node() {
  cd "$state"
  # The kubelet would change these for the whole machine.
  local setting
  for setting in vm/overcommit_memory:1 kernel/panic:10 kernel/panic_on_oops:1; do
    echo "${setting#*:}" >"$(basename "${setting%:*}")"
    mount --bind "$(basename "${setting%:*}")" "/proc/sys/${setting%:*}"
  done
  # Some of its paths cannot be set.
  mkdir -p /var/lib/kubelet /var/lib/cni
  for dir in /run /var/log /var/lib/kubelet /var/lib/cni; do mount -t tmpfs tmpfs $dir; done
  mount --make-rshared /
  ip link set lo up
  ip link add node0 type veth peer name node1
  ip address add $node_address/24 dev node0
  ip link set node0 up
  ip link set node1 up
  ip route add default dev node0
  # There is no kube-proxy, so the API server itself has the address at which pods look for it.
  ip address add $service_address/32 dev lo

  PATH=$state/bin:$state/gvisor:$PATH containerd --config containerd.toml &>containerd.log &
  etcd --data-dir /run/etcd &>etcd.log &
  # The watch cache needs a newer etcd than conda-forge has.
  kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir pki --secure-port 443 --advertise-address $node_address \
    --service-cluster-ip-range $service_address/24 --token-auth-file tokens.csv --authorization-mode RBAC \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key --service-account-issuer test \
    --kubelet-preferred-address-types InternalIP --watch-cache=false --allow-privileged &>apiserver.log &
  await "the API server" kubectl --kubeconfig kubeconfig get --raw /readyz
  kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 --root-ca-file pki/apiserver.crt \
    --controllers deployment,replicaset,serviceaccount,root-ca-cert-publisher,nodelifecycle,namespace,garbagecollector,disruption,resourcequota \
    --flex-volume-plugin-dir plugins &>controllers.log &
  kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0 &>scheduler.log &
  kubelet --config kubelet.yaml --kubeconfig kubeconfig --root-dir "$state/kubelet" --cert-dir "$state/kubelet/pki" \
    --node-ip $node_address --hostname-override node &>kubelet.log &
  wait
}

stop() {
  local pid
  if pid=$(holder); then
    kill -KILL "$pid"
    await "the cluster to end" test ! -e "/proc/$pid/ns/net"
  fi
  [ ! -e "$state/kubeconfig" ] || await "its files to be removed" rm -rf --one-file-system "$state"
}

start() {
  local program
  for program in kubelet kube-apiserver etcd kubectl helm go ctr busybox ip /usr/lib/cni/ptp; do
    command -v $program >/dev/null || die "$program is missing. docs/kubernetes.md lists the packages."
  done
  stop
  mkdir -m 700 "$state"
  cd "$state"
  configure
  install_runtimes
  TEST_CLUSTER=$state setsid unshare --mount --net --pid --fork --mount-proc --kill-child "$self" node "$state" </dev/null &>node.log &
  echo $! >pid
  tar -c -C "$(dirname "$(command -v busybox)")" busybox |
    docker import --change 'ENTRYPOINT ["/busybox", "sleep", "inf"]' - plimsoll/pause >/dev/null
  await containerd test -S containerd.sock
  docker save plimsoll/pause plimsoll/daemon plimsoll/sandbox | ctr --address containerd.sock --namespace k8s.io images import - >/dev/null
  await "the node" inside kubectl wait node/node --for condition=Ready --timeout 5s
  await "the controllers" inside kubectl get serviceaccount default
  echo '{ apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: { name: gvisor }, handler: runsc }' | inside kubectl create -f - >/dev/null
}

[ "$(id -u)" = 0 ] || exec sudo --preserve-env env "PATH=$PATH" "$self" "$@"
[[ $state =~ ^/[A-Za-z0-9._/-]{1,39}$ ]] || die "TEST_CLUSTER must be a plain absolute path of at most 40 bytes"
case ${1:-} in
start)
  start >&2
  echo "TEST_CLUSTER=$state"
  ;;
run)
  holder >/dev/null || die "it is not running. Run: make test-cluster"
  inside "${@:2}"
  ;;
stop | node) "$1" ;;
*) die "usage: test-cluster.sh start|stop|run COMMAND" ;;
esac
