package cell

import (
	"context"
	"regexp"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
)

// moduleSyntax matches what an ES module must have somewhere.
var moduleSyntax = regexp.MustCompile(`\b(import|export)\b`)

// Module turns a file that a cell imports into a CommonJS module with the same lines. `import.meta` becomes the
// variable __importMeta. Its errors are those of [Preparer.Prepare].
func (p *Preparer) Module(ctx context.Context, source string, typed bool) (string, error) {
	source = withoutPreamble(source)
	if !typed && !moduleSyntax.MatchString(source) {
		return source, nil
	}
	return p.askHelper(ctx, job{Source: source, Typed: typed, Module: true})
}

// withoutPreamble drops a byte order mark, and makes a #! line a comment.
func withoutPreamble(source string) string {
	source = strings.TrimPrefix(source, "\uFEFF")
	if rest, ok := strings.CutPrefix(source, "#!"); ok {
		return "//" + rest
	}
	return source
}

func toCommonJS(source string, typed bool) (string, error) {
	options := transformOptions(typed)
	options.Format = api.FormatCommonJS
	options.TsconfigRaw = ""
	options.Supported["dynamic-import"] = false
	options.Define = map[string]string{"import.meta": "__importMeta"}
	result := api.Transform(source, options)
	if len(result.Errors) > 0 {
		return "", firstError(result)
	}
	code, mappings := unpack(result)
	_, e, err := scan(code, true)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	e.printMapped(&out, mappings)
	return out.String(), nil
}
