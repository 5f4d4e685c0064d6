package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// defaultTag is what a template's name means when it has no tag.
const defaultTag = "default"

// A build is one version of the template.
type build struct {
	// content says which image it was made from. No image is really pulled.
	content string
	failure string
}

// A Pushed is an image in a registry.
type Pushed struct {
	// Content stands for the image's layers.
	Content string
	// Password is set if the image is private.
	Password string
}

// templates is the state of E2B's template builder, and of the registry that it pulls from.
type templates struct {
	registry map[string]Pushed
	// cache has the content that each image's name had when it was last pulled.
	cache map[string]string
	// tags gives each tag's build, and builds each build by its ID.
	tags   map[string]string
	builds map[string]*build
	// requested gives the tag that a build will get if it succeeds.
	requested map[string]string
}

func newTemplates() templates {
	return templates{
		registry:  map[string]Pushed{},
		cache:     map[string]string{},
		tags:      map[string]string{defaultTag: "first"},
		builds:    map[string]*build{"first": {}},
		requested: map[string]string{},
	}
}

// Push puts an image in the registry, in place of any that had the name.
func (s *StandIn) Push(name string, image Pushed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.registry[name] = image
}

// resolve returns nil unless reference is the template's name or ID, with an optional tag or build ID.
func (s *StandIn) resolve(reference string) *build {
	s.mu.Lock()
	defer s.mu.Unlock()
	name, tag, _ := strings.Cut(reference, ":")
	if name != Template && name != templateID {
		return nil
	}
	tag = cmp.Or(tag, defaultTag)
	return s.builds[cmp.Or(s.tags[tag], tag)]
}

func (s *StandIn) requestBuild(req *http.Request) (int, any) {
	var wanted struct{ Name string }
	if err := json.NewDecoder(req.Body).Decode(&wanted); err != nil {
		return http.StatusBadRequest, err.Error()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, tag, _ := strings.Cut(wanted.Name, ":")
	id := fmt.Sprintf("00000000-0000-4000-8000-%012d", len(s.requested))
	s.requested[id] = cmp.Or(tag, defaultTag)
	return http.StatusAccepted, map[string]any{
		"templateID": templateID,
		"buildID":    id,
		"tags":       []string{s.requested[id]},
	}
}

// startBuild pulls the image only if its name is not in the cache, or the build is forced.
func (s *StandIn) startBuild(req *http.Request) (int, any) {
	var wanted struct {
		FromImage         string
		FromImageRegistry struct{ Password string }
		Force             bool
	}
	if err := json.NewDecoder(req.Body).Decode(&wanted); err != nil {
		return http.StatusBadRequest, err.Error()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	id := req.PathValue("build")
	if _, cached := s.cache[wanted.FromImage]; !cached || wanted.Force {
		image, found := s.registry[wanted.FromImage]
		if !found || image.Password != wanted.FromImageRegistry.Password {
			s.builds[id] = &build{failure: "access denied to " + wanted.FromImage}
			return http.StatusAccepted, struct{}{}
		}
		s.cache[wanted.FromImage] = image.Content
	}
	s.builds[id] = &build{content: s.cache[wanted.FromImage]}
	s.tags[s.requested[id]] = id
	return http.StatusAccepted, struct{}{}
}

func (s *StandIn) buildStatus(req *http.Request) (int, any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.builds[req.PathValue("build")]
	if found == nil {
		return http.StatusNotFound, "build not found"
	}
	status := map[string]any{"status": "ready", "logEntries": []any{}}
	if found.failure != "" {
		status["status"] = "error"
		status["reason"] = map[string]string{"message": found.failure}
	}
	return http.StatusOK, status
}
