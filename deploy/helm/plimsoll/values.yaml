# docs/kubernetes.md shows an install. The chart makes no secret: each is named here, and must exist.

replicas: 2
# The daemon's image, from `make daemon-image`. Required.
image: ""
imagePullSecrets: []
# kubernetes, or wasm or e2b, which need no pods and get no rights.
provider: kubernetes
# No request can lower this floor. With no RuntimeClass, boxes reach only "container".
minIsolation: kernel

boxes:
  # The sandbox image, from `make docker-images`, best named by its digest. Required.
  image: ""
  runtimeClass: ""
  # They get a namespace to themselves, since the daemon may run anything in it. The default is RELEASE-boxes.
  namespace: ""
  createNamespace: true
  # A secret in that namespace.
  pullSecret: ""
  # These two are for each replica.
  poolSize: 2
  max: 100

secrets:
  # Has callers.yaml, as `plimsoll callers create --file` writes it. Required.
  callers: ""
  # Has url, a PostgreSQL connection string. Required.
  database: ""
  # Has tls.crt and tls.key. Required, unless plainHTTP is set.
  tls: ""
  # Has grants.yaml.
  grants: ""
  # Has encryption.key. The store never opens without it again: see docs/encryption.md.
  encryptionKey: ""
  # Each of its keys becomes a variable: the grants' credentials, or E2B_API_KEY.
  env: ""

# Only for a mesh or a proxy in the pod that brings its own TLS.
plainHTTP: false
# Any other settings, such as PLIMSOLL_MAX_TIMEOUT: 10m.
env: {}

service:
  type: ClusterIP
  port: 8750
maxUnavailable: 1
resources:
  requests: { cpu: 250m, memory: 512Mi }
  limits: { memory: 2Gi }
nodeSelector: {}
tolerations: []
