# plimsolld at the kernel tier. docs/install.md says what the engine needs first.
name: plimsoll

services:
  plimsolld:
    image: ${DAEMON_IMAGE:-plimsoll/daemon}
    pull_policy: never # The name is not ours in any registry.
    restart: unless-stopped
    stop_grace_period: 30s # Longer than the daemon takes to drain its calls.
    # The daemon binds the host's loopback itself, and grants can reach APIs there.
    network_mode: host
    # Root owns the socket and a new volume. Another user would be no safer: the socket is as good as root.
    user: "0:0"
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    read_only: true
    environment:
      SANDBOX_PROVIDER: docker
      SANDBOX_DOCKER_RUNTIME: runsc
      PLIMSOLL_MIN_ISOLATION: kernel
      PLIMSOLL_ADDR: 127.0.0.1:${PORT:-8750}
      PLIMSOLL_TOKEN: ${PLIMSOLL_TOKEN:?set it to a long random secret}
      PLIMSOLL_STATE_DIR: /var/lib/plimsoll/state
      # It has the locks by which a new daemon knows the boxes of a dead one.
      PLIMSOLL_CACHE_DIR: /var/lib/plimsoll/cache
    volumes:
      - type: bind
        source: ${DOCKER_SOCKET:-/var/run/docker.sock}
        target: /var/run/docker.sock
      - state:/var/lib/plimsoll
      - /tmp # Files on their way to or from an API wait here.
    healthcheck:
      # The image may have no HTTP client but ours. The daemon listens only once its start-up run has passed.
      test: [CMD, plimsoll, sessions, list, --user, healthcheck, --url, "http://127.0.0.1:${PORT:-8750}"]
      interval: 5s
      start_period: 2m

volumes:
  state:
