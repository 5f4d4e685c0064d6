package broker

import (
	"bytes"
	"strings"
	"unicode"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// This file holds a call to its bound parameters. Many frameworks merge a body's fields with the path's and
// the query's, and some let the body win, so a body is checked too.

// boundParams has the value of each bound parameter, by the parameter's name.
type boundParams map[string]string

// fill returns the value to send for a path or query parameter that the code gave.
func (b boundParams) fill(name, given string) (string, *apicall.Error) {
	value, isBound := b[name]
	switch {
	case !isBound:
		return given, nil
	case given == value || given == "{"+name+"}":
		return value, nil
	}
	return "", apicall.Fail(apicall.CodeRoute, "the parameter %s is fixed for this user, and cannot be %.100q: write {%[1]s} in its place", name, given)
}

// looseName returns a name's letters and digits in lower case, up to any NUL. Some servers ignore case, and some
// take "org_id", "org-id" and "orgId" for one another.
func looseName(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		// Going through upper case folds the long s and the dotless i as well.
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// mentions reports whether a server could read a key as the bound name. "org[]", "order[org]" and "filter.org"
// all mention "org".
func mentions(key, bound string) bool {
	want := looseName(bound)
	if len(key) < len(want) {
		return false
	}
	for step := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == '[' || r == ']' || r == '.' }) {
		if looseName(step) == want {
			return true
		}
	}
	return looseName(key) == want
}

func (b boundParams) isMentionedBy(key string) bool {
	for name := range b {
		if mentions(key, name) {
			return true
		}
	}
	return false
}

// checkField refuses a body's field that names a bound parameter, unless it has that parameter's value.
func (b boundParams) checkField(key, value string) *apicall.Error {
	for name, bound := range b {
		// In "org[ne]=acme" the value is right, and the meaning is not.
		isPlain := strings.HasSuffix(looseName(key), looseName(name))
		if mentions(key, name) && (value != bound || !isPlain) {
			return apicall.Fail(apicall.CodeRequest, "the field %.64q is fixed for this user: leave it out, or give it the value %q", key, bound)
		}
	}
	return nil
}

// checkBody checks each way in which a server could read a body's fields, whatever its type says. Only in what
// says that it is a form does a name with no "=" count, since any text is one.
func (b boundParams) checkBody(body []byte, mayBeForm, saysForm bool) *apicall.Error {
	if len(b) == 0 {
		return nil
	}
	// Some servers skip a byte order mark, or recognise UTF-16.
	start := bytes.TrimLeft(body, " \t\r\n\x00\xfe\xff\ufeff")
	mayHoldObject := len(start) > 0 && (start[0] == '{' || start[0] == '[' && bytes.ContainsRune(start, '{'))
	if mayHoldObject {
		if failure := b.checkJSON(body); failure != nil {
			return failure
		}
	}
	if !mayBeForm {
		return nil
	}
	// Some servers split a form at semicolons too.
	for _, separators := range []string{"&", "&;"} {
		for field := range formFields(body, separators) {
			key := formDecoded(field.key)
			if !field.hasValue && !saysForm || !b.isMentionedBy(key) {
				continue
			}
			if failure := b.checkField(key, formDecoded(field.value)); failure != nil {
				return failure
			}
		}
	}
	return nil
}

// checkJSON checks every member, at every depth, of one JSON value or of several in a row.
func (b boundParams) checkJSON(body []byte) *apicall.Error {
	if !isJSONStream(body) {
		return apicall.Fail(apicall.CodeRequest, "the body or a field starts like JSON, and cannot be checked as JSON in UTF-8")
	}
	for key, rest := range jsonMembers(body) {
		if !b.isMentionedBy(key) {
			continue
		}
		if failure := b.checkField(key, scalarText(rest)); failure != nil {
			return failure
		}
	}
	return nil
}
