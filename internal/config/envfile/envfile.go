// Package envfile reads and writes the NAME=VALUE files that systemd takes as a unit's EnvironmentFile.
//
// The dotenv libraries do not serve: they expand $NAME and drop a comment after a value, and systemd does neither.
// A file that this package accepts means the same to systemd. It refuses a line that systemd would skip in
// silence, and a value that takes several lines.
package envfile

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const blanks = " \t"

var (
	lineBreak = regexp.MustCompile(`\r\n|\r|\n`)
	validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

	// These are the three forms of a value. Each captures it without its quotes and the blanks after it.
	singleQuoted = regexp.MustCompile(`^'([^']*)'[ \t]*$`)
	doubleQuoted = regexp.MustCompile(`^"((?:[^"\\]|\\.)*)"[ \t]*$`)
	unquoted     = regexp.MustCompile(`^((?:[^"'\\]|\\.)(?:[^\\]|\\.)*?)?[ \t]*$`)

	// Between double quotes, a backslash escapes only the characters that are special to a shell.
	special        = regexp.MustCompile("[\"\\\\`$]")
	escapedSpecial = regexp.MustCompile(`\\(` + special.String() + `)`)
	escapedAny     = regexp.MustCompile(`\\(.)`)

	needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]*$`)
)

// Read returns the variables in a file.
func Read(path string) (map[string]string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	variables, err := Parse(string(content))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return variables, nil
}

// Parse returns the variables in a file's text. Its errors never show a value, which may be a secret.
func Parse(text string) (map[string]string, error) {
	if strings.HasPrefix(text, "\uFEFF") || strings.Contains(text, "\x00") {
		return nil, errors.New("systemd cannot read this encoding: save the file as UTF-8 with no byte order mark")
	}
	variables := map[string]string{}
	for i, line := range lineBreak.Split(text, -1) {
		if err := parseLine(strings.TrimLeft(line, blanks), variables); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return variables, nil
}

func parseLine(line string, variables map[string]string) error {
	isComment := strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";")
	if isComment && strings.HasSuffix(line, `\`) {
		return errors.New("remove the final backslash, with which some versions of systemd skip the next line")
	}
	if line == "" || isComment {
		return nil
	}
	if !utf8.ValidString(line) {
		return errors.New("it is not UTF-8")
	}
	name, rest, found := strings.Cut(line, "=")
	name = strings.TrimRight(name, blanks)
	if !found || !validName.MatchString(name) {
		return errors.New(`systemd would skip it: write NAME=VALUE, with no "export"`)
	}
	value, ok := unquote(strings.TrimLeft(rest, blanks))
	if !ok {
		return fmt.Errorf("write the value of %s on one line, with quotes around all of it or none of it", name)
	}
	variables[name] = value
	return nil
}

func unquote(text string) (value string, ok bool) {
	if match := singleQuoted.FindStringSubmatch(text); match != nil {
		return match[1], true
	}
	if match := doubleQuoted.FindStringSubmatch(text); match != nil {
		return escapedSpecial.ReplaceAllString(match[1], "$1"), true
	}
	if match := unquoted.FindStringSubmatch(text); match != nil {
		return escapedAny.ReplaceAllString(match[1], "$1"), true
	}
	return "", false
}

// Format returns a line for each variable, in the order of their names. It fails on a value that one line of text
// cannot hold.
func Format(variables map[string]string) (string, error) {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		value := variables[name]
		if !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
			return "", fmt.Errorf("%s: %q has a character that is not printable text", name, value)
		}
		if !needsNoQuotes.MatchString(value) {
			value = `"` + special.ReplaceAllString(value, `\$0`) + `"`
		}
		text.WriteString(name + "=" + value + "\n")
	}
	return text.String(), nil
}
