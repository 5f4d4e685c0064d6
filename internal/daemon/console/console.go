// Package console serves the notebook that `make build` bundles from ts-extension/console.
// Its files hold no secret and need no token: the page calls the API like any other.
package console

import (
	"errors"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"
)

// Path is where the daemon serves the console.
const Path = "/console/"

// policy is the Content-Security-Policy. It lets the page load its own files and call its own daemon, and
// nothing else. Trusted Types make it an error to parse a string as markup, except through the one policy with
// which the page reads a guest's tables into an inert document.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types inert-html"

// bodyWait bounds the time to read a request's body. The console ignores bodies, but an HTTP/1 server still
// waits for one that was announced.
const bodyWait = 10 * time.Second

// contentTypes does not use the mime package, because a host's own table may give a script a type that
// browsers refuse.
var contentTypes = map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

// Off answers in place of a console that was not asked for.
var Off http.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "The console is off. Start plimsolld with PLIMSOLL_CONSOLE=on.", http.StatusNotFound)
})

// New returns the console, or an error if this program was built without it.
func New() (http.Handler, error) { return from(embedded) }

// from returns a handler for the files in the folder "embedded".
func from(files fs.FS) (http.Handler, error) {
	if _, err := fs.Stat(files, "embedded/index.html"); err != nil {
		return nil, errors.New("this plimsolld was built without the console: build it with `make build`")
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-cache")

		name, inside := strings.CutPrefix(r.URL.Path, Path)
		if name == "" {
			name = "index.html"
		}
		content, err := fs.ReadFile(files, "embedded/"+name)
		switch {
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			header.Set("Allow", "GET, HEAD")
			w.WriteHeader(http.StatusMethodNotAllowed)
		case !inside:
			// This request is for Path without its last slash. The redirect is relative, so that it works
			// behind a proxy that adds a path.
			header.Set("Location", Path[1:])
			w.WriteHeader(http.StatusFound)
		case err != nil:
			http.NotFound(w, r)
		default:
			header.Set("Content-Type", contentTypes[path.Ext(name)]+"; charset=utf-8")
			_, _ = w.Write(content) // An error means that the client has gone.
		}
	}), nil
}

// Mount gives the requests for [Path] to console, and all others to api.
func Mount(console, api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path+"/", Path) {
			api.ServeHTTP(w, r)
			return
		}
		controller := http.NewResponseController(w)
		deadline := time.Now().Add(bodyWait)
		_ = controller.SetReadDeadline(deadline)
		_ = controller.SetWriteDeadline(deadline.Add(time.Minute))
		console.ServeHTTP(w, r)
	})
}
