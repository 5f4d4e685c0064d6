// Package cell turns the source of a JavaScript or TypeScript cell into a script that behaves like a
// notebook's cell, on any engine.
//
// The script evaluates to an async function, which must be called with the object that
// guest/shared/cell.js makes. The script's first line belongs to that wrapper, so line n of the cell
// is line n+1 of the script. Top-level declarations become assignments to globals, imports become
// calls, and the last expression is returned. A stored session runs the guest/shared/cell.js of the
// release that it began with, so a script must work without whatever was added to that later.
package cell

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
)

// runtimeName is the wrapper's parameter, through which a script reaches guest/shared/cell.js.
const runtimeName = "__cell"

// A SyntaxError says that the cell's source could not be parsed.
type SyntaxError struct {
	Message string
	// Line and Column count from 1. They are 0 if the position is not known.
	Line, Column int
}

// Error implements error.
func (e *SyntaxError) Error() string { return e.Message }

// Stack returns the error's stack trace as V8 would write it, for a cell with that file name.
func (e *SyntaxError) Stack(filename string) string {
	if e.Line == 0 {
		return "SyntaxError: " + e.Message
	}
	return fmt.Sprintf("SyntaxError: %s\n    at %s:%d:%d", e.Message, filename, e.Line, e.Column)
}

// prepare turns source into a script in this process, which hostile source can crash. A [Preparer] is
// the safe way to call it.
func prepare(source string, typed bool) (script string, err error) {
	if !typed {
		if script, err = eachReading(source, rewritePlain); err == nil {
			return script, nil
		}
	}
	// esbuild words errors better, and can lower syntax that the other parser lacks.
	return eachReading(source, func(source string) (string, error) {
		code, mappings, err := transpile(source, typed)
		if err != nil {
			return "", err
		}
		return rewrite(code, mappings, typed)
	})
}

func rewritePlain(source string) (string, error) { return rewrite(source, nil, false) }

var (
	// closingBrace matches a brace that only semicolons, spaces and line comments follow.
	closingBrace = regexp.MustCompile(`^\}[\s;]*(//[^\n]*\s*)*$`)
	// opensLiteral matches a brace whose content starts as an object literal's does.
	opensLiteral = regexp.MustCompile(`^\{\s*(//[^\n]*\s*)*(\.\.\.|\}|([\w$]+|"[^"]*"|'[^']*'|\[[^\]]*\])\s*[,:}])`)
)

// eachReading converts source, and resolves the ambiguity of a cell that ends in braces. JavaScript
// reads { a, b } as a block, but someone at a prompt means an object literal. So both readings are
// tried, the likelier one first. An error is always that of the source as it was written.
func eachReading(source string, convert func(string) (string, error)) (string, error) {
	source = withoutPreamble(source)
	// The braces may open at the start of a line, after a semicolon, or at the start of the cell.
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
		// If the source also parses with the parenthesis left open, the braces are in a string or a comment.
		_, err = convert(opened + source[closing+1:])
		return script, err != nil
	}

	// After anything but a semicolon, the braces may be the body of an if or a loop.
	before := strings.TrimSpace(source[:open])
	before = before[strings.LastIndexByte(before, '\n')+1:]
	startsStatement := before == "" || strings.HasSuffix(before, ";") && !strings.Contains(before, "//")
	if startsStatement && opensLiteral.MatchString(source[open:]) {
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

// scan parses code, and returns an editor of its tokens. generated says that esbuild wrote the code.
func scan(code string, generated bool) (*js.AST, *editor, error) {
	source := append(make([]byte, 0, len(code)+1), code...) // Given a spare byte, the lexer makes no copy.
	ast, parsed, err := parseLeniently(source)
	if err != nil {
		return nil, nil, toSyntaxError(err, generated)
	}
	f := &facts{source: parsed, regexps: map[int]bool{}, targets: map[string]bool{}}
	js.Walk(f, ast)
	tokens, err := tokenize(source, f.regexps)
	if err != nil {
		return nil, nil, &SyntaxError{Message: err.Error()}
	}
	return ast, &editor{
		cursor:     cursor{tokens: tokens},
		source:     source,
		targets:    f.targets,
		hasEscapes: strings.Contains(code, `\u`),
		enums:      map[string]bool{},
	}, nil
}

// rewrite turns JavaScript into a cell's script. If esbuild generated the code, mappings says where
// each part came from. Otherwise mappings is nil.
func rewrite(code string, mappings []mapping, typed bool) (string, error) {
	ast, e, err := scan(code, mappings != nil)
	if err != nil {
		return "", err
	}
	e.typed = typed
	e.edit()

	var out strings.Builder
	out.Grow(len(code) + len(code)/8 + 256)
	out.WriteString("(async(" + runtimeName + ")=>{")
	// A directive counts only at the start of a function, so it is repeated ahead of the prelude.
	if first := e.text(&e.tokens[0]); first == `"use strict"` || first == `'use strict'` {
		out.WriteString(first + ";")
	}
	out.WriteString(e.prelude(ast) + e.opening + "\n")
	if mappings == nil {
		e.print(&out)
	} else {
		e.printMapped(&out, mappings)
	}
	return out.String() + "\n})", nil
}

// toSyntaxError converts the parser's error. A position in generated code would mislead, so it is dropped.
func toSyntaxError(err error, generated bool) *SyntaxError {
	failure, ok := errors.AsType[*parse.Error](err)
	switch {
	case !ok:
		return &SyntaxError{Message: err.Error()}
	case generated:
		return &SyntaxError{Message: failure.Message}
	}
	return &SyntaxError{Message: failure.Message, Line: failure.Line, Column: failure.Column}
}

// Unfinished reports whether source is wrong only in that it ends too soon. It parses in this
// process, so give it only trusted source, such as what a user types at their own prompt.
func Unfinished(source string, typed bool) bool {
	_, err := prepare(source, typed)
	if err == nil {
		return false
	}
	if strings.HasPrefix(source, "{") && strings.Count(source, "{") > strings.Count(source, "}") {
		return true // It may be an object literal, which fails as a block long before its end.
	}
	message := err.Error()
	inTemplate := strings.Contains(message, "Unterminated string") && strings.Count(source, "`")%2 == 1
	return inTemplate || strings.Contains(message, "end of file") || strings.Contains(message, "multi-line comment")
}
