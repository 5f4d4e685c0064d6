// Package cell turns the source of a JavaScript or TypeScript cell into a script that
// behaves like a notebook's cell, on any engine.
//
// The script's value is an async function, to be called with the object that
// guest/shared/cell.js makes. Its first line is the wrapper's, and each line after that
// is the cell's line before it. Top-level declarations become assignments to globals,
// imports become calls, and the last expression is returned.
package cell

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
)

const runtimeName = "__cell"

// A SyntaxError is the cell's own fault.
type SyntaxError struct {
	Message string
	// Line and Column count from 1. They are 0 if the place is not known.
	Line, Column int
}

// Error implements error.
func (e *SyntaxError) Error() string { return e.Message }

// Stack is the error as V8 would write it, for the cell of that name.
func (e *SyntaxError) Stack(filename string) string {
	if e.Line == 0 {
		return "SyntaxError: " + e.Message
	}
	return fmt.Sprintf("SyntaxError: %s\n    at %s:%d:%d", e.Message, filename, e.Line, e.Column)
}

// prepare does the whole job, in this process. Hostile source can make it crash.
func prepare(source string, typed bool) (script string, err error) {
	if !typed {
		if script, err = eachReading(source, rewritePlain); err == nil {
			return script, nil
		}
	}
	// esbuild words errors better, and can lower syntax that the other parser lacks.
	return eachReading(source, func(source string) (string, error) {
		code, places, err := transpile(source, typed)
		if err != nil {
			return "", err
		}
		return rewrite(code, places, typed)
	})
}

func rewritePlain(source string) (string, error) { return rewrite(source, nil, false) }

var (
	closingBrace = regexp.MustCompile(`^\}[\s;]*(//[^\n]*\s*)*$`)
	opensLiteral = regexp.MustCompile(`^\{\s*(//[^\n]*\s*)*(\.\.\.|\}|([\w$]+|"[^"]*"|'[^']*'|\[[^\]]*\])\s*[,:}])`)
)

// eachReading also tries a cell that ends in braces as ending in an object literal, which
// is what someone at a prompt means by { a, b }. An error is that of the plain reading.
func eachReading(source string, convert func(string) (string, error)) (string, error) {
	source = strings.TrimPrefix(source, "\uFEFF")
	if strings.HasPrefix(source, "#!") {
		source = "//" + source[2:]
	}
	open := max(strings.LastIndex(source, "\n{"), strings.LastIndex(source, "; {")+1) + 1
	if trimmed := strings.TrimLeft(source, " \t\r\n"); strings.HasPrefix(trimmed, "{") && open <= 1 {
		open = len(source) - len(trimmed)
	}
	closing := strings.LastIndexByte(source, '}')
	if closing <= open || source[open] != '{' || closingBrace.FindStringIndex(source[closing:]) == nil {
		return convert(source)
	}
	asLiteral := func() (string, bool) {
		opened := source[:open] + ";(" + source[open:closing+1]
		script, err := convert(opened + ")" + source[closing+1:])
		if err != nil {
			return "", false
		}
		// If it parses with the bracket left open, the braces are in a string or a comment.
		_, err = convert(opened + source[closing+1:])
		return script, err != nil
	}

	// After anything but a semicolon, the braces may be the body of an if or a loop.
	before := strings.TrimSpace(source[:open])
	before = before[strings.LastIndexByte(before, '\n')+1:]
	if (before == "" || strings.HasSuffix(before, ";") && !strings.Contains(before, "//")) && opensLiteral.MatchString(source[open:]) {
		if script, ok := asLiteral(); ok {
			return script, nil
		}
		return convert(source)
	}
	script, err := convert(source)
	if err != nil {
		if script, ok := asLiteral(); ok {
			return script, nil
		}
	}
	return script, err
}

var returnWord = regexp.MustCompile(`[\w$#[:^ascii:]]*return[\w$[:^ascii:]]*`)

// withoutReturns is for the parser, which takes either imports or a top-level return.
// Each return becomes a word of the same length that may stand anywhere.
func withoutReturns(source []byte) []byte {
	changed := append(make([]byte, 0, len(source)+1), source...)
	for _, at := range returnWord.FindAllIndex(source, -1) {
		if at[1]-at[0] != len("return") {
			continue
		}
		if copy(changed[at[0]:], "throw "); bareReturn.Match(source[at[0]:]) {
			copy(changed[at[0]:], "RETURN")
		}
	}
	return changed
}

// rewrite takes JavaScript. If that is generated, places says where it came from.
func rewrite(code string, places []place, typed bool) (string, error) {
	source := append(make([]byte, 0, len(code)+1), code...) // With room, the lexer makes no copy.
	parsed := source
	ast, err := js.Parse(parse.NewInputBytes(parsed), js.Options{})
	if err != nil && strings.Contains(err.Error(), "unexpected return") {
		parsed = withoutReturns(source)
		ast, err = js.Parse(parse.NewInputBytes(parsed), js.Options{})
	}
	if failure, ok := errors.AsType[*parse.Error](err); ok && places == nil {
		return "", &SyntaxError{Message: failure.Message, Line: failure.Line, Column: failure.Column}
	} else if ok {
		return "", &SyntaxError{Message: failure.Message}
	} else if err != nil {
		return "", &SyntaxError{Message: err.Error()}
	}
	f := &facts{source: parsed, regexps: map[int]bool{}, targets: map[string]bool{}}
	js.Walk(f, ast)
	tokens, err := tokenize(source, f.regexps)
	if err != nil {
		return "", &SyntaxError{Message: err.Error()}
	}
	e := &editor{cursor: cursor{tokens: tokens}, source: source, typed: typed, enums: map[string]bool{}}
	e.edit()

	var out strings.Builder
	out.Grow(len(code) + len(code)/8 + 256)
	out.WriteString("(async(" + runtimeName + ")=>{")
	if first := e.text(&tokens[0]); first == `"use strict"` || first == `'use strict'` {
		out.WriteString(first + ";")
	}
	out.WriteString(prelude(ast, f, e.functions, typed) + "\n")
	if places == nil {
		e.print(&out)
	} else {
		e.printAt(&out, places)
	}
	return out.String() + "\n})", nil
}

// Unfinished reports whether source is wrong only in that it ends too soon. It parses in
// this process, so it is for what a user types at their own prompt.
func Unfinished(source string, typed bool) bool {
	_, err := prepare(source, typed)
	if strings.HasPrefix(source, "{") && err != nil && strings.Count(source, "{") > strings.Count(source, "}") {
		return true // It may be an object literal, which fails as a block long before its end.
	}
	return err != nil && (strings.Contains(err.Error(), "end of file") || strings.Contains(err.Error(), "multi-line comment") ||
		strings.Contains(err.Error(), "Unterminated string") && strings.Count(source, "`")%2 == 1)
}
