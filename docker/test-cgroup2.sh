#!/usr/bin/env bash
# Runs the tests that are tagged cgroup2 in an emulated machine, whose kernel has cgroup v2 and whose
# engine is Debian's Docker under systemd, on containerd 2. The machine has no network, and needs no KVM.
# Its sandbox image comes from the test engine. Arguments go to the tests, as in -test.run=runc.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin:/sbin

state=${TEST_CGROUP2_DIR:-/var/lib/plimsoll-cgroup2}
suite=trixie

die() {
  echo "test-cgroup2: $*" >&2
  exit 1
}

[ "$(id -u)" = 0 ] || die "needs root. Run: sudo --preserve-env=DOCKER_HOST env \"PATH=\$PATH\" make test-cgroup2"
[ "$(uname -m)" = x86_64 ] || die "needs an amd64 machine"
[ -n "${DOCKER_HOST:-}" ] || die "needs the test engine. Run: export \$(make -s test-engine)"
for program in qemu-system-x86_64 mmdebstrap mkfs.ext4; do
  command -v $program >/dev/null || die "$program is missing. On Debian: apt-get install qemu-system-x86 mmdebstrap e2fsprogs"
done

mkdir -p "$state"
work=$(mktemp -d "$state/run.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT

# The system is made once. Each run starts from it, and keeps no change.
make_system() {
  echo "making a Debian $suite system, which takes a few minutes"
  mmdebstrap --quiet --variant=apt --include=linux-image-cloud-amd64,systemd-sysv,udev,dbus,docker.io,docker-cli,python3-minimal,libpython3-stdlib \
    $suite "$work/root" http://deb.debian.org/debian
  mkdir "$work/system" "$work/root/payload"
  cat >"$work/root/etc/systemd/system/tests.service" <<UNIT
[Unit]
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
ExecStart=/bin/sh -c "mount -o ro /dev/vdb /payload && /payload/run"
StandardOutput=tty
TTYPath=/dev/ttyS0
UNIT
  cp "$work"/root/boot/vmlinuz-* "$work/system/kernel"
  cp "$work"/root/boot/initrd.img-* "$work/system/initrd"
  mkfs.ext4 -q -d "$work/root" "$work/system/disk" 8G
  mv "$work/system" "$state/$suite"
}

make_payload() {
  local payload=$work/payload
  mkdir -p "$payload"
  CGO_ENABLED=0 go test -c -tags cgroup2 -o "$payload/tests" ./providers/docker
  tar -cf "$payload/gvisor.tar" -C "$(docker/build-gvisor.sh)" .
  sha512sum "$payload/gvisor.tar" >"$payload/gvisor.tar.sha512"
  deploy/containerd/build.sh "$payload/containerd"
  cp docker/install-gvisor.sh "$payload/"
  docker save --output "$payload/sandbox.tar" plimsoll/sandbox
  # gVisor gets to the engine in both ways: runsc by our installer, and its shim as Docker's manual shows.
  cat >"$payload/run" <<SH
#!/bin/bash
set -ex
cp /payload/containerd/* /usr/bin/
mkdir -p /etc/docker
echo '{"bridge": "none", "iptables": false, "ip6tables": false, "runtimes": {"gvisor": {"runtimeType": "io.containerd.runsc.v1"}}}' >/etc/docker/daemon.json
/payload/install-gvisor.sh --file /payload/gvisor.tar
systemctl start docker
docker load --quiet --input /payload/sandbox.tar
DOCKER_HOST=unix:///var/run/docker.sock HOME=/root CI=true /payload/tests -test.v -test.run=Cgroup2 ${*@Q}
echo "test-cgroup2 passed"
SH
  chmod +x "$payload/run"
  mkfs.ext4 -q -d "$payload" "$work/payload.disk" 4G
}

[ -d "$state/$suite" ] || make_system
make_payload "$@"
system=$state/$suite
timeout 1h qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 6G -nodefaults -nographic -no-reboot -serial stdio \
  -kernel "$system/kernel" -initrd "$system/initrd" \
  -append "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off systemd.unit=tests.service" \
  -drive "file=$system/disk,format=raw,if=virtio,snapshot=on" \
  -drive "file=$work/payload.disk,format=raw,if=virtio,readonly=on" </dev/null | tee "$work/console"
grep -q '^test-cgroup2 passed' "$work/console" || die "the tests did not pass"
