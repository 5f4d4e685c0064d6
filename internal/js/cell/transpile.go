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

// A mapping ties an offset in generated code to a line and column of the source, from 0.
type mapping struct{ offset, line, column int }

// disguisedReturn stands in for a top-level return while the source goes through esbuild, which
// refuses one in a file that also has an import or a top-level await.
const disguisedReturn = "throw __cellReturn"

// keepValue is put before an expression statement so that esbuild does not drop it.
const keepValue = "__cellValue="

// bareReturn matches a return that has no value.
var bareReturn = regexp.MustCompile(`^return[ \t]*(/\*[^*\n]*\*/[ \t]*)?([;}\r\n]|//|$)`)

// transformOptions have esbuild remove types and lower the newest syntax. Its code is minified.
func transformOptions(typed bool) api.TransformOptions {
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
	return options
}

// firstError returns the first of esbuild's errors.
func firstError(result api.TransformResult) *SyntaxError {
	failure := &SyntaxError{Message: result.Errors[0].Text}
	if at := result.Errors[0].Location; at != nil {
		failure.Line = at.Line
		failure.Column = at.Column + 1
	}
	return failure
}

// transpile passes a cell through esbuild.
func transpile(source string, typed bool) (code string, _ []mapping, _ error) {
	options := transformOptions(typed)
	result := api.Transform(source, options)
	if disguised, ok := disguiseReturns(source, result.Errors); ok {
		source = disguised
		result = api.Transform(source, options)
	}
	if len(result.Errors) > 0 {
		return "", nil, firstError(result)
	}
	code, mappings := unpack(result)

	// esbuild drops a statement that it folds to a constant, such as E.A === 0. If the source goes
	// on past everything that was kept, the dropped statement may be the cell's value. So try again
	// with it as an assignment, and accept the result if it only adds to the code.
	for _, at := range unmappedStarts(source, mappings) {
		kept := api.Transform(source[:at]+keepValue+source[at:], options)
		if len(kept.Errors) > 0 {
			continue
		}
		longer, longerMappings := unpack(kept)
		added, extends := strings.CutPrefix(longer, strings.TrimRight(code, ";\n"))
		if extends && strings.Contains(added, keepValue) {
			return strings.Replace(longer, keepValue, padded("0,", keepValue), 1), longerMappings, nil
		}
	}
	return code, mappings, nil
}

// padded pads text to the length of what it replaces, so that the mappings' offsets still hold.
func padded(text, replaced string) string { return text + strings.Repeat(" ", len(replaced)-len(text)) }

// unpack returns esbuild's code, with its disguised returns restored, and the code's mappings.
func unpack(result api.TransformResult) (code string, _ []mapping) {
	var sourceMap struct{ Mappings string }
	_ = json.Unmarshal(result.Map, &sourceMap) // Without it, only line numbers suffer.
	restoreReturns := strings.NewReplacer(
		disguisedReturn+",", padded("return", disguisedReturn+","),
		disguisedReturn, padded("return", disguisedReturn),
	)
	code = restoreReturns.Replace(string(result.Code))
	return code, decodeMappings(sourceMap.Mappings, code)
}

// unmappedStarts returns the last few offsets in source at which a statement might start, among those
// that come after everything that the mappings cover.
func unmappedStarts(source string, mappings []mapping) (starts []int) {
	const most = 3
	from := 0
	if len(mappings) == 0 {
		starts = []int{0}
	} else {
		last := slices.MaxFunc(mappings, func(a, b mapping) int { return cmp.Or(a.line-b.line, a.column-b.column) })
		for range last.line {
			from += strings.IndexByte(source[from:], '\n') + 1
		}
		from = min(from+last.column, len(source))
	}
	for i := from; i < len(source); i++ {
		if c := source[i]; c != ';' && c != '\n' && c != '}' {
			continue
		}
		next := strings.TrimLeft(source[i+1:min(i+80, len(source))], " \t")
		if next != "" && !strings.ContainsAny(next[:1], ";})]/\r\n") {
			starts = append(starts, i+1)
		}
	}
	return starts[max(0, len(starts)-most):]
}

// disguiseReturns replaces each top-level return that esbuild complained of with disguisedReturn. It
// works backwards, so that an edit does not move the columns that are still to come.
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
		line := lines[at.Line-1]
		before, statement := line[:at.Column], line[at.Column:]
		value, ok := strings.CutPrefix(statement, "return")
		if !ok {
			continue
		}
		found = true
		if bareReturn.MatchString(statement) {
			lines[at.Line-1] = before + disguisedReturn + ";" + strings.TrimPrefix(strings.TrimLeft(value, " \t"), ";")
		} else {
			lines[at.Line-1] = before + disguisedReturn + "," + value
		}
	}
	return strings.Join(lines, "\n"), found
}

// decodeMappings reads the "mappings" field of a source map. Its columns count UTF-16 units, which are
// converted to byte offsets in code. The result is never nil.
func decodeMappings(encoded, code string) []mapping {
	mappings := []mapping{}
	var line, column, lineStart int
	for group := range strings.SplitSeq(encoded, ";") {
		offset := lineStart
		units := 0 // The column of offset.
		generatedColumn := 0
		for segment := range strings.SplitSeq(group, ",") {
			fields := decodeVLQ(segment)
			if len(fields) < 4 {
				continue
			}
			// Each field is a difference from the previous segment's.
			generatedColumn += fields[0]
			line += fields[2]
			column += fields[3]
			for units < generatedColumn && offset < len(code) {
				r, size := utf8.DecodeRuneInString(code[offset:])
				offset += size
				units += utf16.RuneLen(r)
			}
			mappings = append(mappings, mapping{offset, line, max(column, 0)})
		}
		lineStart += strings.IndexByte(code[lineStart:], '\n') + 1
	}
	return mappings
}

// decodeVLQ reads base64 variable-length quantities. Each digit has five bits of a number, and a sixth
// that says whether more follow. A number's lowest bit is its sign.
func decodeVLQ(segment string) (fields []int) {
	const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	value, shift := 0, 0
	for i := range len(segment) {
		digit := strings.IndexByte(digits, segment[i])
		value |= (digit & 31) << shift
		shift += 5
		if digit&32 == 0 {
			fields = append(fields, (value>>1)*(1-2*(value&1)))
			value, shift = 0, 0
		}
	}
	return fields
}
