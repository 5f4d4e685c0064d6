package cell

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
)

// hardest are the shapes that cost a parser the most, at a given size.
func hardest(size, depth int) map[string]string {
	names := func(bytes int) string {
		var out strings.Builder
		for i := 0; out.Len() < bytes-4; i++ {
			fmt.Fprintf(&out, "%c%s,", 'A'+i%26, strconv.FormatInt(int64(i/26), 36))
		}
		return out.String() + "0"
	}
	return map[string]string{
		"names in blocks": strings.Repeat("{", depth) + names(size-2*depth) + strings.Repeat("}", depth),
		"names in arrows": strings.Repeat("a=>", depth*2/3) + "[" + names(size-2*depth-2) + "]",
		"parentheses":     strings.Repeat("(", size/2-1) + "1" + strings.Repeat(")", size/2-1),
		"negations":       strings.Repeat("!", size-1) + "1",
		"arrows":          strings.Repeat("a=>", size/3-1) + "1",
		"generics":        strings.Repeat("a<b<(", size/5),
		"conditionals":    strings.Repeat("a?(b):c=>", size/9),
	}
}

func BenchmarkWorstCase(b *testing.B) {
	for name, source := range hardest(inProcessBytes, inProcessWork/inProcessBytes) {
		if !isCheap(source) {
			continue
		}
		b.Run(name, func(b *testing.B) {
			for b.ReportAllocs(); b.Loop(); {
				_, _ = rewriteGuarded(source)
			}
		})
	}
}

func TestHostileSourceHarmsOnlyItsOwnCall(t *testing.T) {
	var p Preparer
	defer p.Close()
	for name, source := range hardest(1<<20, 100) {
		for _, typed := range []bool{false, true} {
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			_, err := p.Prepare(ctx, source, typed)
			if _, isSyntax := errors.AsType[*SyntaxError](err); err != nil && !isSyntax && !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s gave %v", name, err)
			}
			cancel()
		}
	}
	if _, err := p.Prepare(t.Context(), hardest(1<<20, 100)["arrows"], true); err == nil || !strings.Contains(err.Error(), "nested too deeply") {
		t.Error("with no deadline, a bomb gave", err)
	}
	if _, err := p.Prepare(t.Context(), "let n: number = 1", true); err != nil {
		t.Fatal(err)
	}
	_ = p.idle[len(p.idle)-1].cmd.Process.Kill()
	if _, err := p.Prepare(t.Context(), "let n: number = 1", true); err != nil {
		t.Error("after an idle helper was killed:", err)
	}
}

// Whatever is accepted keeps its lines, and is cheap enough to have been parsed here.
func FuzzRewrite(f *testing.F) {
	for _, seed := range []string{
		"const a = 1, {b} = c\nlet d\n[a] = /=/g", "import a, {b as c} from 'm'\nexport default class {}\n`${a}`",
		"x: for (var i of y) if (i) return; else { i }", "try { a } catch { b } finally { c }\nasync function* f() {}", "{ a: 1, b }",
		"import a from 'm' with {\ntype: 'json' }\nlet {b} = a\nclass C {} b = C = function (_, _) {}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if !isCheap(source) {
			return
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		script, err := eachReading(source, rewritePlain)
		// The parser's time goes with what it allocates, which does not depend on the machine.
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 64<<20 {
			t.Errorf("%q took %d bytes", source, after.TotalAlloc-before.TotalAlloc)
		}
		if err != nil {
			return
		}
		if lines := strings.Count(source, "\n"); strings.Count(script, "\n") != lines+2 && !strings.Contains(source, "\\\n") {
			t.Errorf("%q became %q", source, script)
		}
	})
}

func FuzzDecodePlaces(f *testing.F) {
	f.Add("AAAA,IACE;gBAAD", "é😀 a\nb")
	f.Fuzz(func(t *testing.T, mappings, code string) {
		for _, p := range decodeMappings(mappings, code) {
			if p.offset > len(code) || p.column < 0 {
				t.Errorf("got %+v", p)
			}
		}
	})
}

func TestTheScriptIsOneExpression(t *testing.T) {
	script, err := prepare("#!/usr/bin/env node\nusing r = null; import('a'); import.meta.url // end", false)
	if err != nil {
		t.Fatal(err)
	}
	if ast, err := js.Parse(parse.NewInputString(script), js.Options{}); err != nil || len(ast.List) != 1 || strings.Contains(script, "import.meta") {
		t.Errorf("got %s (%v)", script, err)
	}
}
