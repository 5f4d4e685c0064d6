// Package settings has the one table of environment variables, from which come the parser, the help text and
// docs/settings.md. To add a setting, give it a field in [Settings] and a row in the table, and run `make
// generate`.
package settings

import (
	"log/slog"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Settings are the parsed variables, and the table below says what each means. A variable that is not set
// leaves its field zero, and the package that takes the field then applies the default.
type Settings struct {
	Provider         string
	MinimumIsolation sandbox.Isolation
	Limits           sandbox.Limits
	CacheDir         string
	WasmEngine       string
	WasmKeptBytes    int64
	WasmSimulators   string
	WasmPackages     string

	// Each provider's own settings.
	GVisor struct {
		Runsc, Image string
		Rootless     bool
	}
	DockerRuntime string
	DockerImage   string
	Kubernetes    struct{ Namespace, RuntimeClass, Image, PullSecret string }
	E2B           struct {
		APIKey, Template, Domain, APIURL, SandboxURL string
		Expiry                                       time.Duration
	}

	// Boxes.
	PoolSize   int
	MaxBoxes   int
	Processes  int
	PauseAfter time.Duration
	CPUs       float64

	// The daemon.
	Addr           string
	Token          string
	CallersFile    string
	GrantsFile     string
	AllowedOrigins []string
	Console        bool
	Hardened       bool
	TLSCert        string
	TLSKey         string
	ACME           struct{ Domain, Email, URL, CAFile string }
	LogLevel       slog.Level
	LogFormat      string
	MetricsAddr    string
	TraceEndpoint  string
	ConcurrentRuns int
	QueueLength    int
	QueueWait      time.Duration
	RunsPerSecond  float64
	MemoryBudget   int64

	// Sessions and their store.
	DisableSessions     bool
	DisableStore        bool
	StateDir            string
	DatabaseURL         string
	EncryptionKeyFile   string
	DatabaseConnections int
	Lease               time.Duration
	MaxSessions         int
	MaxUserSessions     int
	MaxStoredBytes      int64
	MaxUserStoredBytes  int64
	SleepAfter          time.Duration
	ReleaseAfter        time.Duration
	PauseLimit          time.Duration
	EarlierStates       int
	Checkpoint          string
	SessionExpiry       time.Duration
	UploadExpiry        time.Duration

	// The command-line client.
	URL               string
	CAFile            string
	AllowInsecureHTTP bool
}

// Boxes returns the settings that every provider but wasm takes.
func (s *Settings) Boxes() sandbox.Boxes {
	return sandbox.Boxes{
		Limits:     s.Limits,
		CPUs:       s.CPUs,
		Processes:  s.Processes,
		PoolSize:   s.PoolSize,
		MaxBoxes:   s.MaxBoxes,
		PauseAfter: s.PauseAfter,
	}
}

// A Group is a section of the table.
type Group string

// Each group's value is its heading in the help and the docs.
const (
	Provider   Group = "Provider"
	Boxes      Group = "Boxes"
	GVisor     Group = "gVisor"
	Docker     Group = "Docker"
	Kubernetes Group = "Kubernetes"
	E2B        Group = "E2B"
	Limits     Group = "Limits"
	Daemon     Group = "Daemon"
	Sessions   Group = "Sessions"
	Client     Group = "Client"
)

// A setting is one row of the table.
type setting struct {
	group Group
	name  string
	// defaultText describes the default to a reader. It is never parsed.
	defaultText string
	about       string
	// parse stores a value in the setting's field.
	parse func(string) error
}

// table returns every setting, with parsers that write into s. The rows of a group must stand together.
func (s *Settings) table() []setting {
	return []setting{
		{Provider, "SANDBOX_PROVIDER", "`disabled`", "The provider: `wasm`, `gvisor`, `docker`, `kubernetes`, `e2b`, or `disabled`, which refuses everything.", oneOf(&s.Provider, "disabled", "wasm", "gvisor", "docker", "kubernetes", "e2b")},
		{Provider, "PLIMSOLL_MIN_ISOLATION", "none", "The operator's floor: `process`, `container`, `kernel` or `vm`. No request can lower it.", text(&s.MinimumIsolation)},
		{Provider, "PLIMSOLL_CACHE_DIR", "`plimsoll` in the user's cache folder", "Holds the wasm engine and its native code, and all that the gvisor provider keeps on this machine. No other user may be able to write to it.", plain(&s.CacheDir)},
		{Provider, "PLIMSOLL_WASM_ENGINE", "built in, or in the cache", "The path of `quickjs.wasm`.", plain(&s.WasmEngine)},
		{Provider, "PLIMSOLL_WASM_KEPT_BYTES", "the memory budget, or with no daemon or no store a quarter of the memory", "What all wasm sessions together may hold in memory between calls.", bytes(&s.WasmKeptBytes)},
		{Provider, "PLIMSOLL_WASM_PACKAGES", "`plimsoll/packages` in the user's configuration folder", "The folder of the npm packages that `plimsoll packages add` has added for wasm.", plain(&s.WasmPackages)},
		{Provider, "PLIMSOLL_WASM_SIMULATORS", "none", "A folder of `NAME.wasm`: simulators for trials on wasm, beside the shipped ones.", plain(&s.WasmSimulators)},

		{GVisor, "SANDBOX_GVISOR_RUNSC", "that of `make gvisor`", "The path of a runsc, such as an official release's.", plain(&s.GVisor.Runsc)},
		{GVisor, "SANDBOX_GVISOR_IMAGE", "that of `make gvisor`", "The path of an image, as an archive or an OCI layout, or the digest of a root file system in the cache.", plain(&s.GVisor.Image)},
		{GVisor, "SANDBOX_GVISOR_ROOTLESS", "`off`", "`on` runs boxes without root, and so without cgroups.", toggle(&s.GVisor.Rootless, true)},

		{Docker, "SANDBOX_DOCKER_RUNTIME", "the engine's", "The runtime's name in the engine. `runsc` gives the `kernel` tier.", plain(&s.DockerRuntime)},
		{Docker, "SANDBOX_DOCKER_IMAGE", "`plimsoll/sandbox`", "The image. It is never pulled.", plain(&s.DockerImage)},

		{Kubernetes, "SANDBOX_KUBERNETES_IMAGE", "none", "The image, best named by its digest. It is required.", plain(&s.Kubernetes.Image)},
		{Kubernetes, "SANDBOX_KUBERNETES_NAMESPACE", "that of the context in `KUBECONFIG`, or of the daemon's pod", "Where the boxes' pods go.", plain(&s.Kubernetes.Namespace)},
		{Kubernetes, "SANDBOX_KUBERNETES_RUNTIME_CLASS", "the nodes' default runtime", "gVisor gives the `kernel` tier, and Kata `vm`.", plain(&s.Kubernetes.RuntimeClass)},
		{Kubernetes, "SANDBOX_KUBERNETES_PULL_SECRET", "none", "A secret in that namespace, for pulling the image.", plain(&s.Kubernetes.PullSecret)},

		{E2B, "E2B_API_KEY", "none", "The key. It is required.", plain(&s.E2B.APIKey)},
		{E2B, "SANDBOX_E2B_TEMPLATE", "`plimsoll`", "The template's name or ID, and perhaps `:TAG` or `:BUILD_ID`.", plain(&s.E2B.Template)},
		{E2B, "SANDBOX_E2B_EXPIRY", "5m", "How long E2B keeps a box that no daemon holds, and so the most that a crash can cost for each.", duration(&s.E2B.Expiry)},
		{E2B, "E2B_DOMAIN", "`e2b.app`", "The service's domain.", plain(&s.E2B.Domain)},
		{E2B, "E2B_API_URL", "`api.` and the domain", "The address of its API.", plain(&s.E2B.APIURL)},
		{E2B, "E2B_SANDBOX_URL", "from the domain", "One address through which every box is reached.", plain(&s.E2B.SandboxURL)},

		{Boxes, "PLIMSOLL_POOL_SIZE", "2", "Unused boxes to keep ready. 0 keeps none.", countOrZero(&s.PoolSize)},
		{Boxes, "PLIMSOLL_MAX_BOXES", "one for each 512 MiB of memory on gvisor and 256 MiB on Docker, on Kubernetes 100, on E2B 16", "Boxes in use at once, idle sessions' included. When none is free, an idle session loses its box, or on gvisor goes to sleep.", count(&s.MaxBoxes)},
		{Boxes, "PLIMSOLL_PAUSE_AFTER", "30s", "How long a session is idle before its box is paused, on Docker.", duration(&s.PauseAfter)},
		{Boxes, "PLIMSOLL_MAX_CPUS", "1", "One box's processors. It may be a fraction.", positive(&s.CPUs)},
		{Boxes, "PLIMSOLL_MAX_PROCESSES", "256", "One box's processes and threads.", count(&s.Processes)},

		{Limits, "PLIMSOLL_MAX_SOURCE_BYTES", "1 MiB", "One cell's source, a trial's controller, or a project's steps together.", bytes(&s.Limits.SourceBytes)},
		{Limits, "PLIMSOLL_MAX_FILES", "1000", "The files of a request, and the displays or artifacts of a result.", count(&s.Limits.Files)},
		{Limits, "PLIMSOLL_MAX_FILE_BYTES", "32 MiB", "Their total size, each way.", bytes(&s.Limits.FileBytes)},
		{Limits, "PLIMSOLL_MAX_OUTPUT_BYTES", "1 MiB", "What a result keeps of each stream, as head and tail.", bytes(&s.Limits.OutputBytes)},
		{Limits, "PLIMSOLL_DEFAULT_TIMEOUT", "30s", "The time for a call that asks for none.", duration(&s.Limits.DefaultTimeout)},
		{Limits, "PLIMSOLL_MAX_TIMEOUT", "5m", "The most that a call may ask for.", duration(&s.Limits.MaxTimeout)},
		{Limits, "PLIMSOLL_MAX_MEMORY_BYTES", "256 MiB on wasm, 1 GiB in a box", "One sandbox's memory. In a box, its files count too.", bytes(&s.Limits.MemoryBytes)},
		{Limits, "PLIMSOLL_MAX_DISK_BYTES", "256 MiB", "One sandbox's work directory.", bytes(&s.Limits.DiskBytes)},

		{Daemon, "PLIMSOLL_ADDR", "`127.0.0.1:8750`, or `:443` with ACME", "Where to listen. Port 0 picks a free one.", plain(&s.Addr)},
		{Daemon, "PLIMSOLL_TOKEN", "none", "The token of one caller, named `default`. Clients read it too.", plain(&s.Token)},
		{Daemon, "PLIMSOLL_CALLERS_FILE", "`plimsoll/callers.yaml` in the user's config folder", "The file that `plimsoll callers` keeps. With `PLIMSOLL_TOKEN`, it is used only if this is set, or if it has that token.", plain(&s.CallersFile)},
		{Daemon, "PLIMSOLL_GRANTS_FILE", "none", "The APIs that code may call. `plimsoll run` reads it too, as the caller `default`, when it has no daemon.", plain(&s.GrantsFile)},
		{Daemon, "PLIMSOLL_TLS_CERT", "none", "A PEM certificate chain. With a key, it turns TLS on.", plain(&s.TLSCert)},
		{Daemon, "PLIMSOLL_TLS_KEY", "none", "Its PEM private key.", plain(&s.TLSKey)},
		{Daemon, "PLIMSOLL_ACME_DOMAIN", "none", "The daemon's DNS name. It turns TLS on, with a certificate that the daemon gets and renews by ACME. Setting it accepts the authority's terms.", into(&s.ACME.Domain, ParseDomain)},
		{Daemon, "PLIMSOLL_ACME_EMAIL", "none", "A contact for the authority.", into(&s.ACME.Email, parseEmail)},
		{Daemon, "PLIMSOLL_ACME_URL", "Let's Encrypt's", "The URL of the authority's ACME directory.", into(&s.ACME.URL, parseHTTPSURL)},
		{Daemon, "PLIMSOLL_ACME_CA_FILE", "the system's", "PEM certificates to trust for that URL.", plain(&s.ACME.CAFile)},
		{Daemon, "PLIMSOLL_ALLOWED_ORIGINS", "none", "The origins whose pages may call with a session token, with commas or spaces between them.", list(&s.AllowedOrigins)},
		{Daemon, "PLIMSOLL_CONSOLE", "`off`", "`on` serves the console at `/console/`. `plimsoll console` prints a link to it.", toggle(&s.Console, true)},
		{Daemon, "PLIMSOLL_LOG_LEVEL", "`info`", "`debug`, `info`, `warn` or `error`. The audit lines are at `info`.", text(&s.LogLevel)},
		{Daemon, "PLIMSOLL_LOG_FORMAT", "`text`", "`text` or `json`.", oneOf(&s.LogFormat, "text", "json")},
		{Daemon, "PLIMSOLL_METRICS_ADDR", "none", "Where to serve `/metrics` for Prometheus, in plain HTTP and with no token.", plain(&s.MetricsAddr)},
		{Daemon, "OTEL_EXPORTER_OTLP_ENDPOINT", "none", "A collector that takes OTLP over HTTP. It turns traces on, and OpenTelemetry's other variables then apply.", plain(&s.TraceEndpoint)},
		{Daemon, "PLIMSOLL_HARDENED", "`off`", "`on` refuses to start while any safeguard is missing, and lists them all.", toggle(&s.Hardened, true)},
		{Daemon, "PLIMSOLL_CONCURRENT_RUNS", "4 for each core", "Calls that compute at once. One that sleeps or waits for an API does not count.", count(&s.ConcurrentRuns)},
		{Daemon, "PLIMSOLL_QUEUE_LENGTH", "256", "Calls that one end user may have waiting to run. A caller may have 16 times as many.", count(&s.QueueLength)},
		{Daemon, "PLIMSOLL_QUEUE_WAIT", "5s", "How long one may wait.", duration(&s.QueueWait)},
		{Daemon, "PLIMSOLL_RUNS_PER_SECOND", "no limit", "Each caller's rate limit.", positive(&s.RunsPerSecond)},
		{Daemon, "PLIMSOLL_MEMORY_BUDGET", "three quarters of the machine's or the cgroup's memory, or half with no store", "What requests, answers, wasm sandboxes and saves may take together. Boxes have memory of their own.", bytes(&s.MemoryBudget)},

		{Sessions, "PLIMSOLL_SESSIONS", "`on`", "`off` refuses every session.", toggle(&s.DisableSessions, false)},
		{Sessions, "PLIMSOLL_STATE_DIR", "`plimsoll` in the user's state folder", "Where sessions are stored. It must be on a local disk, and is for one daemon at a time.", plain(&s.StateDir)},
		{Sessions, "PLIMSOLL_DATABASE_URL", "none", "A PostgreSQL connection string. It takes the place of the folder, and several daemons may share it.", plain(&s.DatabaseURL)},
		{Sessions, "PLIMSOLL_DATABASE_CONNECTIONS", "16", "The most that one daemon opens to it.", count(&s.DatabaseConnections)},
		{Sessions, "PLIMSOLL_LEASE", "10s", "How long a daemon that shares it may be silent during a call before another records the call as lost.", duration(&s.Lease)},
		{Sessions, "PLIMSOLL_ENCRYPTION_KEY_FILE", "none", "A file with the key that stored code, output, files and variables are [encrypted](encryption.md) with. Once it is set, the store never opens without it.", plain(&s.EncryptionKeyFile)},
		{Sessions, "PLIMSOLL_STORE", "`on`", "`off` holds sessions in memory, so that they end with the daemon.", toggle(&s.DisableStore, false)},
		{Sessions, "PLIMSOLL_MAX_SESSIONS", "one for each 512 bytes of the quota below, so that bytes are the limit", "Sessions that one caller may have.", count(&s.MaxSessions)},
		{Sessions, "PLIMSOLL_MAX_USER_SESSIONS", "the same", "The same for each end user that a caller names.", count(&s.MaxUserSessions)},
		{Sessions, "PLIMSOLL_MAX_STORED_BYTES", "64 GiB, or with no store a quarter of the memory", "One caller's stored calls and state, before compression.", bytes(&s.MaxStoredBytes)},
		{Sessions, "PLIMSOLL_MAX_USER_STORED_BYTES", "4 GiB", "The same for each end user.", bytes(&s.MaxUserStoredBytes)},
		{Sessions, "PLIMSOLL_SLEEP_AFTER", "5m", "How long a wasm session is idle before it leaves memory. It loses nothing.", duration(&s.SleepAfter)},
		{Sessions, "PLIMSOLL_RELEASE_AFTER", "1h", "How long a session is idle before its box ends. It keeps its files, and on gvisor its variables.", duration(&s.ReleaseAfter)},
		{Sessions, "PLIMSOLL_CHECKPOINT", "`background`", "When gvisor stores a session's variables: about a second after its last call, or with `every-call` before each answer.", oneOf(&s.Checkpoint, "background", "every-call")},
		{Sessions, "PLIMSOLL_EARLIER_STATES", "20", "How many earlier states a session keeps to be rewound to, from 0 to 100.", countOrZero(&s.EarlierStates)},
		{Sessions, "PLIMSOLL_PAUSE_LIMIT", "7d", "How long a cell can wait for a tool or an approval, if its session lasts that long.", duration(&s.PauseLimit)},
		{Sessions, "PLIMSOLL_SESSION_EXPIRY", "7d", "How long an unused session is kept.", duration(&s.SessionExpiry)},
		{Sessions, "PLIMSOLL_UPLOAD_EXPIRY", "1h", "How long an unfinished upload is kept after its latest part.", duration(&s.UploadExpiry)},

		{Client, "PLIMSOLL_URL", "none", "The daemon for `plimsoll` to call. Without one, it runs code in its own process.", plain(&s.URL)},
		{Client, "PLIMSOLL_CA_FILE", "the system's", "PEM certificates to trust for the daemon.", plain(&s.CAFile)},
		{Client, "PLIMSOLL_ALLOW_INSECURE_HTTP", "`off`", "`on` permits plain HTTP beyond loopback.", toggle(&s.AllowInsecureHTTP, true)},
	}
}
