// Command console bundles the console: console SOURCE PACKAGES OUT. PACKAGES is a folder
// with the client's dependencies in its node_modules.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/evanw/esbuild/pkg/api"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: console SOURCE PACKAGES OUT")
	}
	source, packages, out := absolute(os.Args[1]), absolute(os.Args[2]), absolute(os.Args[3])
	var entries []string
	for _, name := range []string{"index.html", "icon.svg", "main.ts", "style.css"} {
		entries = append(entries, filepath.Join(source, name))
	}
	// An alias is looked up from the working directory, and not in a node_modules beside
	// the source, which may be out of date.
	aliases := map[string]string{}
	for _, name := range []string{"@bufbuild/protobuf", "@connectrpc/connect", "@connectrpc/connect-web"} {
		aliases[name] = name
	}
	result := api.Build(api.BuildOptions{
		EntryPoints:       entries,
		AbsWorkingDir:     packages,
		Alias:             aliases,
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
