#!/usr/bin/env bash
# Starts, restarts or stops a private Docker engine for the tests. It shares no state with the machine's own engine
# and leaves the network alone. `start` also builds the images, and prints only the DOCKER_HOST line on stdout.
# `restart` ends every container, so it acts only if TEST_ENGINE_DIR and DOCKER_HOST both name the engine.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin:/sbin

state=${TEST_ENGINE_DIR:-/var/lib/plimsoll-test}
config=$state/daemon.json
gvisor=$state/gvisor
callers_host=${DOCKER_HOST:-}
export DOCKER_HOST=unix://$state/docker.sock
unset DOCKER_CONTEXT DOCKER_TLS_VERIFY DOCKER_CERT_PATH

die() {
  echo "test-engine: $*" >&2
  exit 1
}

check_programs() {
  local pair missing=()
  for pair in dockerd:docker.io docker:docker.io runc:runc /usr/bin/runsc:runsc mmdebstrap:mmdebstrap make:make gcc:gcc python3:python3; do
    command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  [ ${#missing[@]} = 0 ] || die "packages are missing. On Debian: apt-get install ${missing[*]}"
  command -v micromamba >/dev/null || die "micromamba is not on PATH. It installs Node and Python from conda-forge."
  command -v go >/dev/null || die "go is not on PATH"
}

# live_pid FILE prints the pid in FILE if that process is ours. After a crash the number may be someone else's.
live_pid() {
  local pid
  pid=$(cat "$1" 2>/dev/null) && grep -qsF "$state/" "/proc/$pid/cmdline" && echo "$pid"
}

# end FILE ends our process whose pid is in FILE, if there is one, and removes FILE.
end() {
  local pid deadline=$((SECONDS + 30))
  if pid=$(live_pid "$1"); then
    kill "$pid" 2>/dev/null || true
    while live_pid "$1" >/dev/null; do
      [ $SECONDS -lt $deadline ] || kill -KILL "$pid" 2>/dev/null || true
      sleep 0.1
    done
  fi
  rm -f "$1"
}

stop() {
  end "$state/docker.pid"
  end "$state/run/containerd/containerd.pid"
  rm -f "$state/docker.sock"
  # An engine that stops while it is starting a container leaves that one's root mounted, and can then never remove it.
  awk -v data="$state/data/" 'index($2, data) == 1 { print $2 }' /proc/mounts | sort -r | xargs -r umount --lazy
}

# runsc is the pinned gVisor with its default flags, and each of the others is there for one test.
settings() {
  cat <<JSON
{
  "hosts": ["$DOCKER_HOST"],
  "group": "${SUDO_GID:-0}",
  "data-root": "$state/data",
  "exec-root": "$state/run",
  "pidfile": "$state/docker.pid",
  "bridge": "none",
  "iptables": false,
  "ip-forward": false,
  "ip-masq": false,
  "runtimes": {
    "runsc": { "path": "$gvisor/runsc" },
    "runsc-debian": { "path": "/usr/bin/runsc", "runtimeArgs": ["--network=none"] },
    "runsc-cgroup": { "path": "$gvisor/runsc", "runtimeArgs": ["--in-sandbox-cgroup=v2"] },
    "runsc-unsized": { "path": "$state/unsized/runsc" },
    "runc-unsized": { "path": "$state/unsized/runc" },
    "runsc-fake": { "path": "$state/fake/runsc" },
    "plain-name": { "path": "$gvisor/runsc" }
  }
}
JSON
}

answers() { timeout 10 docker version >/dev/null 2>&1; }

# unsized PROGRAM prints a runtime that drops the size of each memory mount, as Kata and some of gVisor's shims do.
unsized() {
  cat <<SH
#!/bin/sh
for arg; do
  [ "\${previous:-}" != --bundle ] || sed -i -E 's/"size=[0-9]+",("(uid|mode)=1)/\\1/g' "\$arg/config.json"
  previous=\$arg
done
exec $1 "\$@"
SH
}

install_runtimes() {
  docker/install-gvisor.sh --bin-dir "$gvisor" --config "$gvisor/unused.json" >/dev/null 9>&-
  mkdir -p "$state/fake" "$state/unsized"
  ln -sf "$(command -v runc)" "$state/fake/runsc"
  unsized "$gvisor/runsc" | install /dev/stdin "$state/unsized/runsc"
  unsized "$(command -v runc)" | install /dev/stdin "$state/unsized/runc"
}

launch() {
  stop
  settings >"$config"
  # The namespaces matter where dockerd finds the machine's containerd and shares it.
  setsid dockerd --config-file "$config" \
    --containerd-namespace plimsoll-test --containerd-plugins-namespace plimsoll-test-plugins \
    </dev/null >"$state/dockerd.log" 2>&1 9>&- &
  local pid=$! deadline=$((SECONDS + 90))
  until answers; do
    if ! kill -0 $pid 2>/dev/null || [ $SECONDS -ge $deadline ]; then
      tail -n 20 "$state/dockerd.log"
      die "dockerd did not start. Its log is $state/dockerd.log."
    fi
    sleep 0.2
  done
}

start() {
  install_runtimes
  if ! { live_pid "$state/docker.pid" >/dev/null && settings | cmp -s - "$config" && answers; }; then launch; fi
  docker/build-base.sh "$state" 9>&-
  make -s docker-images BASE=plimsoll/base DOCKER_BUILD_FLAGS="--quiet --network none" 9>&-
}

[[ $# = 1 && $1 =~ ^(start|restart|stop)$ ]] || die "usage: test-engine.sh start|restart|stop"
# The engine's longest socket path is some 60 bytes more than this one, and Linux allows 107.
[[ $state =~ ^/[A-Za-z0-9._/-]{1,39}$ ]] || die "TEST_ENGINE_DIR must be a plain absolute path of at most 40 bytes"
if [ "$1" = restart ]; then
  [[ -n ${TEST_ENGINE_DIR:-} && $callers_host = "$DOCKER_HOST" ]] || die "restart needs TEST_ENGINE_DIR, and DOCKER_HOST to point at its engine"
  [ -f "$config" ] || die "no engine has been started in $state"
fi
[ "$(id -u)" = 0 ] || die "needs root. Run: sudo env \"PATH=\$PATH\" make -s test-engine (or stop-test-engine)"
if [ "$1" = start ]; then check_programs; elif [ ! -d "$state" ]; then exit 0; fi

(umask 022 && mkdir -p "$state")
[ -O "$state" ] || die "$state must belong to root"
exec 9>"$state/lock"
flock 9

case $1 in
start)
  start >&2
  echo "DOCKER_HOST=$DOCKER_HOST"
  ;;
restart) launch >&2 ;;
stop) stop ;;
esac
