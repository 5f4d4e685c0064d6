package cell

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/evanw/esbuild/pkg/api"
)

// A place ties an offset in generated code to a line and column of the source, from 0.
type place struct{ offset, line, column int }

// esbuild refuses a top-level return beside an import or an await, so there the
// keyword goes through in this disguise.
const disguise = "throw __cellReturn"

const keeper = "__cellValue="

var bareReturn = regexp.MustCompile(`^return[ \t]*(/\*[^*\n]*\*/[ \t]*)?([;}\r\n]|//|$)`)

// transpile removes types and lowers the newest syntax.
func transpile(source string, typed bool) (code string, _ []place, _ error) {
	options := api.TransformOptions{
		Loader:           api.LoaderJS,
		Supported:        map[string]bool{"using": false, "decorators": false},
		TsconfigRaw:      `{"compilerOptions":{"verbatimModuleSyntax":true}}`, // A later cell may use an import.
		MinifyWhitespace: true,
		Charset:          api.CharsetUTF8,
		LegalComments:    api.LegalCommentsNone,
		Sourcemap:        api.SourceMapExternal,
		SourcesContent:   api.SourcesContentExclude,
		// These would be errors only in a bundle, and take time to word.
		LogOverride: map[string]api.LogLevel{"assign-to-constant": api.LogLevelSilent},
	}
	if typed {
		options.Loader = api.LoaderTS
	}
	result := api.Transform(source, options)
	if disguised, ok := disguiseReturns(source, result.Errors); ok {
		source, result = disguised, api.Transform(disguised, options)
	}
	if len(result.Errors) > 0 {
		failure := &SyntaxError{Message: result.Errors[0].Text}
		if at := result.Errors[0].Location; at != nil {
			failure.Line, failure.Column = at.Line, at.Column+1
		}
		return "", nil, failure
	}
	code, places := unpack(result)

	// esbuild drops a statement that it folds to a constant, such as E.A === 0. If the source
	// goes on past all that was kept, that may be the cell's value: an assignment keeps it.
	for _, at := range unmappedStarts(source, places) {
		if kept := api.Transform(source[:at]+keeper+source[at:], options); len(kept.Errors) == 0 {
			longer, longerPlaces := unpack(kept)
			if rest, ok := strings.CutPrefix(longer, strings.TrimRight(code, ";\n")); ok && strings.Contains(rest, keeper) {
				return strings.Replace(longer, keeper, padded("0,", keeper), 1), longerPlaces, nil
			}
		}
	}
	return code, places, nil
}

// padded keeps the length of what text replaces, so that the places stay true.
func padded(text, replaced string) string { return text + strings.Repeat(" ", len(replaced)-len(text)) }

func unpack(result api.TransformResult) (code string, _ []place) {
	var sourceMap struct{ Mappings string }
	_ = json.Unmarshal(result.Map, &sourceMap) // Without it, only line numbers suffer.
	code = strings.NewReplacer(disguise+",", padded("return", disguise+","), disguise, padded("return", disguise)).Replace(string(result.Code))
	return code, decodePlaces(sourceMap.Mappings, code)
}

// unmappedStarts returns the last few offsets at which a statement might start, after
// everything that has a place.
func unmappedStarts(source string, places []place) (starts []int) {
	const most = 3
	from := 0
	if len(places) == 0 {
		starts = []int{0}
	} else {
		last := slices.MaxFunc(places, func(a, b place) int { return cmp.Or(a.line-b.line, a.column-b.column) })
		for range last.line {
			from += strings.IndexByte(source[from:], '\n') + 1
		}
		from = min(from+last.column, len(source))
	}
	for i := from; i < len(source); i++ {
		if c := source[i]; c == ';' || c == '\n' || c == '}' {
			if next := strings.TrimLeft(source[i+1:min(i+80, len(source))], " \t"); next != "" && !strings.ContainsAny(next[:1], ";})]/\r\n") {
				starts = append(starts, i+1)
			}
		}
	}
	return starts[max(0, len(starts)-most):]
}

func disguiseReturns(source string, problems []api.Message) (_ string, found bool) {
	var lines []string
	for _, problem := range slices.Backward(problems) {
		at := problem.Location
		if at == nil || !strings.HasPrefix(problem.Text, "Top-level return") {
			continue
		}
		if lines == nil {
			lines = strings.Split(source, "\n")
		}
		if at.Line > len(lines) || at.Column > len(lines[at.Line-1]) {
			continue
		}
		before, rest := lines[at.Line-1][:at.Column], lines[at.Line-1][at.Column:]
		if value, ok := strings.CutPrefix(rest, "return"); ok {
			if found = true; bareReturn.MatchString(rest) {
				lines[at.Line-1] = before + disguise + ";" + strings.TrimPrefix(strings.TrimLeft(value, " \t"), ";")
			} else {
				lines[at.Line-1] = before + disguise + "," + value
			}
		}
	}
	return strings.Join(lines, "\n"), found
}

// decodePlaces reads a source map's mappings, whose columns count UTF-16 units.
func decodePlaces(mappings, code string) []place {
	places := []place{}
	var line, column, lineStart int
	for group := range strings.SplitSeq(mappings, ";") {
		offset, units, wanted := lineStart, 0, 0
		for segment := range strings.SplitSeq(group, ",") {
			fields := decodeVLQ(segment)
			if len(fields) < 4 {
				continue
			}
			wanted, line, column = wanted+fields[0], line+fields[2], column+fields[3]
			for units < wanted && offset < len(code) {
				r, size := utf8.DecodeRuneInString(code[offset:])
				offset, units = offset+size, units+utf16.RuneLen(r)
			}
			places = append(places, place{offset, line, max(column, 0)})
		}
		lineStart += strings.IndexByte(code[lineStart:], '\n') + 1
	}
	return places
}

func decodeVLQ(segment string) (fields []int) {
	const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	value, shift := 0, 0
	for i := range len(segment) {
		digit := strings.IndexByte(digits, segment[i])
		if value, shift = value|digit&31<<shift, shift+5; digit&32 == 0 {
			fields = append(fields, (value>>1)*(1-2*(value&1)))
			value, shift = 0, 0
		}
	}
	return fields
}
