package console

import (
	"embed"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
)

func TestABuildWithoutTheBundleSaysSo(t *testing.T) {
	if _, err := from(embed.FS{}); err == nil || !strings.Contains(err.Error(), "make build") {
		t.Errorf("got %v", err)
	}
}

func TestRoutes(t *testing.T) {
	console, err := from(fstest.MapFS{"embedded/index.html": {}, "embedded/main.js": {}, "outside.js": {}})
	if err != nil {
		t.Fatal(err)
	}
	const api = http.StatusTeapot
	handler := Mount(console, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(api) }))
	for _, c := range []struct {
		method, path  string
		status        int
		header, value string
	}{
		{"GET", "/console/", 200, "Content-Type", "text/html; charset=utf-8"},
		{"GET", "/console/", 200, "Content-Security-Policy", policy},
		{"GET", "/console/main.js", 200, "Content-Type", "text/javascript; charset=utf-8"},
		{"GET", "/console", 302, "Location", "console/"},
		{"POST", "/console/", 405, "Allow", "GET, HEAD"},
		{"GET", "/console/missing.js", 404, "", ""},
		{"GET", "/console/../outside.js", 404, "", ""},
		{"GET", "/consoles", api, "", ""},
		{"GET", "/readyz", api, "Content-Security-Policy", ""},
	} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), c.method, c.path, nil))
		if w.Code != c.status || w.Header().Get(c.header) != c.value {
			t.Errorf("%s %s: got %d %v", c.method, c.path, w.Code, w.Header())
		}
	}
}
