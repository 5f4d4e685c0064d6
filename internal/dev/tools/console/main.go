// Command console bundles the console: console SOURCE OUT. The client's dependencies must be in
// a node_modules above SOURCE.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/evanw/esbuild/pkg/api"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: console SOURCE OUT")
	}
	source := absolute(os.Args[1])
	out := absolute(os.Args[2])
	var entries []string
	for _, name := range []string{"index.html", "icon.svg", "main.ts", "style.css"} {
		entries = append(entries, filepath.Join(source, name))
	}
	result := api.Build(api.BuildOptions{
		EntryPoints:       entries,
		Loader:            map[string]api.Loader{".html": api.LoaderCopy, ".svg": api.LoaderCopy},
		Bundle:            true,
		Format:            api.FormatESModule,
		Target:            api.ES2022,
		MinifyWhitespace:  true,
		MinifySyntax:      true,
		MinifyIdentifiers: true,
		Outdir:            out,
		Write:             true,
		LogLevel:          api.LogLevelWarning,
	})
	if len(result.Errors) > 0 {
		os.Exit(1)
	}
}

func absolute(path string) string {
	path, err := filepath.Abs(path)
	if err != nil {
		log.Fatal(err)
	}
	return path
}
