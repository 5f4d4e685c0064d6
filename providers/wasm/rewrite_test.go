package wasm_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// program makes top-level code that is hard on the rewriter: no semicolon is certain,
// and lines break anywhere. In a shape, E is an expression, S a statement, V an
// existing variable, N a new name, and ~ a space or a line break.
type program struct {
	random *rand.Rand
	names  int
}

var (
	expressions = []string{
		"V", "7", "V~+~E", "(E,~E)", "[E]~[0]", "V~/~2~/~1", `/[/"}]/~.test(E)`, "`${E}}\\n`~.length", "V~?~E~:~E", "V++", "--~V",
		"{ if:~E }~.if", "(x =>~x)~(E)", "function~()~{ return E }~()", "class~{ static n = 2 }~.n", "typeof~V", "log~(E)", "await~V", "V~in~[]",
	}
	statements = []string{
		"V =~E", "log(E)", "var~V =~E,~V", "if~(E)~S", "if (E) {~S~}~else~S", "for~(var N = 0; V < 0 && false;)~S", "do~{ S }~while~(0)", "N:~{ S }",
		"try~{ S }~catch~{ S }", "switch (1)~{ case 0 ? 2 : 1:~S\ndefault:~S }", "{ let~V2 = 1; log(V2) }", "for (var V of [E])~S", "V\n++\nV",
	}
	declarations = []string{
		"const~N =~E", "let~N,~N =~E\n", "let N\n[V] = [3]", "const {~N = E~} = {},~[N] = [E]", "class~N~{}~[V].map(log)", "function~N~()~{}~(log(1))",
		"const N = () =>~{}\n;[E].map(log)", "let N = async~()=>1", "S", "S", "S",
	}
)

func (p *program) expand(shapes []string, depth int) string {
	shape := shapes[p.random.IntN(len(shapes))]
	if depth > 3 {
		shape = shapes[p.random.IntN(2)]
	}
	var out strings.Builder
	for _, r := range strings.ReplaceAll(shape, "V2", "inner") {
		switch r {
		case 'E':
			out.WriteString(p.expand(expressions, depth+1))
		case 'S':
			out.WriteString(p.expand(statements, depth+1) + []string{";", "\n", "; // }\n"}[p.random.IntN(3)])
		case 'V':
			out.WriteByte("abc"[p.random.IntN(3)])
		case 'N':
			p.names++
			fmt.Fprint(&out, "n", p.names)
		case '~':
			out.WriteString([]string{" ", " ", "\n", " /* ; */ "}[p.random.IntN(4)])
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// The engine is the judge: a cell does what the same code does in a plain async function,
// on the same lines, and its variables are then there for the next cell.
func TestRewritingChangesNoBehaviour(t *testing.T) {
	provider, compared := Wasm(t, wasm.Config{}), 0
	for seed := range uint64(600) {
		p := &program{random: rand.New(rand.NewPCG(seed, 0))}
		source := "var a = 1, b = 2, c = 3; const log = (x) => (console.log(typeof x === 'function' ? 'f' : x), x);\n"
		for range 5 {
			source += p.expand(declarations, 0) + []string{";", "\n", "\n"}[p.random.IntN(3)]
		}
		source += "\n;log(+new Error().stack.match(/:(\\d+):/)[1]);"
		want := Must(provider.Sandbox.Run(t.Context(), JS("(0, eval)("+strconv.Quote("(async () => {\n"+source+"\nlog([a, b, c]) })")+")().then(() => {})")))
		if want.Outcome != sandbox.OutcomeOK {
			continue // The shapes do not always add up to a program.
		}
		compared++
		wantLines := strings.Split(want.Stdout.String(), "\n")
		wantLines[len(wantLines)-3] = strconv.Itoa(strings.Count(source, "\n") + 1)
		for _, language := range []sandbox.Language{sandbox.LanguageJavaScript, sandbox.LanguageTypeScript} {
			session := Session(t, provider)
			first := Must(session.Run(t.Context(), sandbox.Request{Language: language, Code: source}))
			got := first.Stdout.String() + Must(session.Run(t.Context(), JS("void log([a, b, c])"))).Stdout.String()
			if want := strings.Join(wantLines, "\n"); got != want {
				t.Fatalf("seed %d as %s: got %q with %+v, want %q, from\n%s", seed, language, got, first.Error, want, source)
			}
			_ = session.Close(t.Context())
		}
	}
	if compared < 300 {
		t.Errorf("only %d programs were valid", compared)
	}
}
