// Package standin plays E2B for tests, since the live service cannot be assumed. Each of its
// sandboxes is a real container of the real image. It has E2B's unsafe defaults, expiry and limits.
package standin

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/providers/e2b/internal/service"
)

// The stand-in accepts only this key, and has only this template.
const (
	APIKey     = "e2b_0123456789abcdef0123456789abcdef01234567"
	Template   = "plimsoll"
	templateID = "tmpl0plimsoll"
)

// A StandIn serves both the API and every sandbox's envd.
type StandIn struct {
	URL string
	// DockerArgs are added to each `docker run`. Set them before any is made.
	DockerArgs []string

	mu        sync.Mutex
	sandboxes map[string]*Sandbox
	intercept func(http.ResponseWriter, *http.Request, http.Handler)
	removing  sync.WaitGroup
	templates
}

// A Sandbox is one that is running.
type Sandbox struct {
	service.Sandbox
	EnvdVersion string    `json:"envdVersion"`
	State       string    `json:"state"`
	StartedAt   time.Time `json:"startedAt"`
	EndAt       time.Time `json:"endAt"`
	// Content is that of the image which its template was built from. E2B does not tell it.
	Content string `json:"-"`

	expiry    *time.Timer
	processes map[uint32]*process
}

// New starts a stand-in. When the test ends, it stops and removes its containers.
func New(tb testing.TB) *StandIn {
	s := &StandIn{sandboxes: map[string]*Sandbox{}, templates: newTemplates()}
	mux := http.NewServeMux()
	routes := map[string]func(*http.Request) (int, any){
		"POST /v2/sandboxes":                        s.create,
		"GET /v2/sandboxes":                         s.list,
		"GET /sandboxes/{id}":                       s.get,
		"DELETE /sandboxes/{id}":                    s.delete,
		"POST /sandboxes/{id}/timeout":              s.extend,
		"POST /v3/templates":                        s.requestBuild,
		"POST /v2/templates/{id}/builds/{build}":    s.startBuild,
		"GET /templates/{id}/builds/{build}/status": s.buildStatus,
	}
	for pattern, handle := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
			if req.Header.Get("X-Api-Key") != APIKey {
				Answer(w, http.StatusUnauthorized, "Invalid API key")
				return
			}
			status, body := handle(req)
			Answer(w, status, body)
		})
	}
	mux.Handle("/process.Process/", s.envd())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		s.mu.Lock()
		intercept := s.intercept
		s.mu.Unlock()
		if intercept == nil {
			mux.ServeHTTP(w, req)
		} else {
			intercept(w, req, mux)
		}
	}))
	s.URL = server.URL
	tb.Cleanup(func() {
		for _, sandbox := range s.Sandboxes() {
			s.End(sandbox.ID)
		}
		server.Close()
		s.removing.Wait()
	})
	return s
}

// Answer writes JSON. A string is an error's message.
func Answer(w http.ResponseWriter, status int, body any) {
	if message, ok := body.(string); ok {
		body = service.Error{Code: status, Message: message}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if body != nil {
		_ = json.NewEncoder(w).Encode(body)
	}
}

// Intercept sends every request to a test's function, which may pass it on to next. Nil removes the
// function.
func (s *StandIn) Intercept(intercept func(w http.ResponseWriter, req *http.Request, next http.Handler)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// Sandboxes returns copies of the running sandboxes, which E2B would bill for.
func (s *StandIn) Sandboxes() (all []Sandbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(s.sandboxes)) {
		all = append(all, *s.sandboxes[id])
	}
	return all
}

func docker(args ...string) *exec.Cmd {
	return exec.Command("docker", args...) //nolint:noctx // What it starts outlives the request.
}

// End removes a sandbox, as its expiry does, and reports whether there was one.
func (s *StandIn) End(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	sandbox := s.sandboxes[id]
	if sandbox != nil {
		delete(s.sandboxes, id)
		sandbox.expiry.Stop()
		s.removing.Go(func() { _ = docker("rm", "--force", id).Run() })
	}
	return sandbox != nil
}

const tooLong = "Timeout cannot be greater than 1 hours"

func (s *StandIn) create(req *http.Request) (int, any) {
	var wanted service.NewSandbox
	err := json.NewDecoder(req.Body).Decode(&wanted)
	from := s.resolve(wanted.TemplateID)
	switch {
	case err != nil:
		return http.StatusBadRequest, err.Error()
	case from == nil:
		return http.StatusNotFound, fmt.Sprintf("template '%s' not found", wanted.TemplateID)
	case wanted.Timeout > 3600:
		return http.StatusBadRequest, tooLong
	}
	sandbox := &Sandbox{
		EnvdVersion: "0.5.0",
		State:       "running",
		Content:     from.content,
		processes:   map[uint32]*process{},
		Sandbox: service.Sandbox{
			ID:                  "e2b" + strings.ToLower(rand.Text()),
			TemplateID:          templateID,
			AccessToken:         rand.Text(),
			Metadata:            wanted.Metadata,
			AllowInternetAccess: wanted.AllowInternetAccess,
			Network:             wanted.Network,
		},
	}
	// The container is set up like a machine of its own: root may mount and make namespaces, and / is writable.
	run := []string{
		"run", "--detach", "--rm", "--pull=never", "--name", sandbox.ID, "--network=none", "--memory=1g", "--cpus=1",
		"--cap-add=SYS_ADMIN", "--security-opt=seccomp=unconfined", "--security-opt=apparmor=unconfined",
	}
	args := slices.Concat(run, s.DockerArgs, []string{"plimsoll/sandbox", "sleep", "3600"})
	if output, err := docker(args...).CombinedOutput(); err != nil {
		return http.StatusInternalServerError, string(output)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	life := time.Duration(cmp.Or(wanted.Timeout, 300)) * time.Second
	sandbox.StartedAt = time.Now()
	sandbox.EndAt = time.Now().Add(life)
	sandbox.expiry = time.AfterFunc(life, func() { s.End(sandbox.ID) })
	s.sandboxes[sandbox.ID] = sandbox
	return http.StatusCreated, *sandbox
}

func (s *StandIn) list(req *http.Request) (int, any) {
	filter, _ := url.ParseQuery(req.URL.Query().Get("metadata"))
	found := []Sandbox{}
	for _, sandbox := range s.Sandboxes() {
		differs := func(key string) bool { return sandbox.Metadata[key] != filter.Get(key) }
		if !slices.ContainsFunc(slices.Collect(maps.Keys(filter)), differs) {
			sandbox.AccessToken = ""
			found = append(found, sandbox)
		}
	}
	return http.StatusOK, found
}

const notFound = "sandbox not found"

func (s *StandIn) get(req *http.Request) (int, any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sandbox := s.sandboxes[req.PathValue("id")]; sandbox != nil {
		return http.StatusOK, *sandbox
	}
	return http.StatusNotFound, notFound
}

func (s *StandIn) delete(req *http.Request) (int, any) {
	if s.End(req.PathValue("id")) {
		return http.StatusNoContent, nil
	}
	return http.StatusNotFound, notFound
}

func (s *StandIn) extend(req *http.Request) (int, any) {
	var wanted struct{ Timeout int }
	if err := json.NewDecoder(req.Body).Decode(&wanted); err != nil || wanted.Timeout > 3600 {
		return http.StatusBadRequest, tooLong
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	sandbox := s.sandboxes[req.PathValue("id")]
	life := time.Duration(wanted.Timeout) * time.Second
	if sandbox == nil {
		return http.StatusNotFound, notFound
	}
	sandbox.EndAt = time.Now().Add(life)
	sandbox.expiry.Reset(life)
	return http.StatusNoContent, nil
}
