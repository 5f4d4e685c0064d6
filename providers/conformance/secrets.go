package conformance

import (
	"fmt"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file checks that guest code cannot learn a grant's credential or address, or get around the broker's
// rules.

// searchBox is a Python cell. It prints whatever looks like the credential, an address or the marker in the
// memory, environments and files that the guest's user can read. It must find the marker, which proves that
// the search works.
const searchBox = `import glob, os, re
pattern, found = re.compile(rb"(?:secret|marker)-[0-9a-f]{16}|127\.0\.0\.1:\d+"), set()
def search(path, start=0, size=1 << 26):
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            data = os.pread(fd, size, start)
        finally:
            os.close(fd)
    except (OSError, OverflowError):
        return
    if b"secret-" in data or b"marker-" in data or b"127.0.0.1:" in data:
        found.update(pattern.findall(data))
for process in glob.glob("/proc/[0-9]*"):
    search(process + "/environ"), search(process + "/cmdline")
    try:
        maps = open(process + "/maps").readlines()
    except OSError:
        continue
    for line in maps:
        span, mode = line.split()[:2]
        start, end = (int(n, 16) for n in span.split("-"))
        if mode.startswith("rw") and end - start < 1 << 26:
            search(process + "/mem", start, end - start)
for top in (".", "/tmp", "/etc"):
    for folder, _, names in os.walk(top):
        for name in names:
            search(os.path.join(folder, name))
print(found, os.environ)`

// checkNoSecrets looks for the credential and the API's address in results, the log and the description,
// and in a box's memory and files. The wasm provider's own tests search its guests' memory.
func (s *shop) checkNoSecrets() {
	session := s.session("shop")
	results := []sandbox.Result{s.cell(session, sandbox.LanguageJavaScript, `var kept = [];
for (const path of ["/orders", "/customers/missing", "/customers/broken", "/admin", "/customers/echo", "/orders"]) {
  kept.push(await host.request("GET", path).catch((e) => e), await host.get(path).catch((e) => e));
}
console.dir([kept, process.env, require("fs").readdirSync(".")], { depth: 9 });
await host.get("/orders")`, "shop")}
	if s.hasBox() {
		s.cell(session, sandbox.LanguagePython, `kept = [host.request("GET", "/orders"), host.request("GET", "/customers/missing")]
host.get("/customers/echo")`, "shop")
		results = append(results, s.cell(session, sandbox.LanguagePython, searchBox))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// The log and the description never hold the marker, so it is added for them.
	texts := []string{
		s.log.String() + "marker-",
		fmt.Sprintf("%+v marker-", must(s.client.Describe(s.Context()))),
	}
	for _, res := range results {
		texts = append(texts, fmt.Sprintf("%s %s %s %+v %+v %+v", res.Stdout, res.Stderr, res.Value, res.Error, res.Calls, res.Record))
	}
	for _, text := range texts {
		leaked := strings.Contains(text, credential) || strings.Contains(text, s.api.Listener.Addr().String())
		if leaked || !strings.Contains(text, "marker-") {
			s.Errorf("a secret is in this, or the marker is not: %s", text)
		}
	}
	want(s, "the echo is in the log", strings.Contains(s.log.String(), "echoed"), true)
}

// checkRawSocket bypasses the `host` client and writes to the box's broker socket directly. The same rules
// must apply.
func (s *shop) checkRawSocket() {
	if !s.hasBox() {
		s.Skip("this provider has no socket: its own tests call its host function")
	}
	res := s.cell(s.client.Sandbox, sandbox.LanguagePython, `import json, socket, struct
link = socket.socket(socket.AF_UNIX)
link.connect("/tmp/.plimsoll-broker")
reader = link.makefile("rb")
def ask(**head):
    message = json.dumps({"method": "GET", "path": "/orders", **head}).encode() + b"\n"
    link.sendall(struct.pack(">II", 1, len(message)) + message)
    answer = json.loads(reader.read(struct.unpack(">II", reader.read(8))[1]).split(b"\n")[0])
    return answer.get("status") or answer["error"]["code"]
print(ask(), ask(path="/customers/%2e%2e"), ask(method="DELETE"), ask(grant="notes", method="POST", path="/notes"),
    ask(headers={"Host": "other"}), ask(base_url="/"), ask(path="/orders?_method=DELETE"))`, "shop")
	want(s, "the answers", res.Stdout.String(), "200 route route route request request route\n")
	want(s, "what reached the API", s.requestsSeen(), "GET /v1/orders")
	want(s, "calls in the trace", len(res.Calls), 7)
}
