package broker

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// This file decides which values can stand in a path. It lists what is allowed, and never what is not:
// servers disagree about too many characters.

// A Param says which values a path parameter takes. The zero Param takes letters and digits of any script,
// emoji, and -_.~@+=,'| and space.
//
// No Param takes a value that some server reads as another path: one with / \ % ; ? # or a control character,
// one that is all dots, starts with $ or has space around it.
type Param struct {
	// Form widens the default.
	Form Form
	// Pattern, in place of a Form, is a regular expression that the whole value must match. It can be
	// narrower than the default too.
	Pattern string
}

// A Form is a named kind of path parameter.
type Form string

// The forms. With one that allows a colon, /jobs/{id} also reaches /jobs/7:cancel on some servers.
const (
	// FormURN adds the colon, as in "urn:li:123" and "org:42".
	FormURN Form = "urn"
	// FormTimestamp takes only a date and time, as in "2024-01-02T03:04:05Z".
	FormTimestamp Form = "timestamp"
	// FormFilename adds brackets, "&", "!", punctuation beyond ASCII and a final dot, as in
	// "Report (final).pdf" and "Acme Inc.".
	FormFilename Form = "filename"
	// FormText takes all that any parameter can.
	FormText Form = "text"
)

// These are the ASCII punctuation that a value may have. No common server reads any of the first as part of a
// path's structure.
const (
	defaultMarks  = "-_.~@+=,'| "
	filenameMarks = defaultMarks + "()[]&!"
	textMarks     = filenameMarks + `:$*^"<>`
	// widePunctuation is the punctuation beyond ASCII that names commonly have. Some of the rest looks like
	// a slash, and Windows makes one of it.
	widePunctuation = "–—‘’“”«»·•¡¿€£、「」『』【】・（）！＆，＋－＿"
)

var (
	timestamp = regexp.MustCompile(`^\d{4}-\d\d-\d\d([Tt ]\d\d:\d\d(:\d\d(\.\d+)?)?([Zz]|[+-]\d\d(:?\d\d)?)?)?$`)
	// ASP.NET takes a segment such as "(S(abc))" for a session, and removes it from the path.
	cookielessSession = regexp.MustCompile(`^\([A-Za-z]\(.*\)\)$`)
)

// A valueRule is a checked [Param].
type valueRule struct {
	allows func(value string) bool
	// hint tells the code's author what is allowed.
	hint string
}

// Allows reports whether the parameter takes a value. A Param that is not valid takes none.
func (p Param) Allows(value string) bool {
	rule, err := p.compile()
	return err == nil && rule.allows(value)
}

func (p Param) compile() (valueRule, error) {
	if p.Pattern != "" {
		return p.compilePattern()
	}
	switch p.Form {
	case "":
		return strictRule(defaultMarks), nil
	case FormURN:
		return strictRule(defaultMarks + ":"), nil
	case FormTimestamp:
		return valueRule{timestamp.MatchString, "is a time such as 2024-01-02T03:04:05Z"}, nil
	case FormFilename:
		return wideRule(filenameMarks), nil
	case FormText:
		return wideRule(textMarks), nil
	}
	return valueRule{}, fmt.Errorf("%q is not a form: write urn, timestamp, filename, text, or { pattern: ... }", p.Form)
}

func (p Param) compilePattern() (valueRule, error) {
	if p.Form != "" {
		return valueRule{}, errors.New("give a form or a pattern, not both")
	}
	// The pattern is compiled alone first, since one such as "a)|(b" would escape from the anchors.
	if _, err := regexp.Compile(p.Pattern); err != nil {
		return valueRule{}, err
	}
	whole, err := regexp.Compile("^(?:" + p.Pattern + ")$")
	if err != nil {
		return valueRule{}, err
	}
	text := wideRule(textMarks)
	return valueRule{
		allows: func(value string) bool { return text.allows(value) && whole.MatchString(value) },
		hint:   fmt.Sprintf("matches %.200s, and %s", p.Pattern, text.hint),
	}, nil
}

func strictRule(marks string) valueRule {
	return valueRule{
		// Some servers trim a final dot, which could leave the name of another route.
		allows: func(value string) bool { return safeParameter(value, marks) && !strings.HasSuffix(value, ".") },
		hint:   fmt.Sprintf("has letters, digits and %q, and ends in neither a dot nor a space", marks),
	}
}

func wideRule(marks string) valueRule {
	all := marks + widePunctuation
	return valueRule{
		allows: func(value string) bool {
			// OData's own routes, such as $batch, start with a dollar.
			return safeParameter(value, all) && value[0] != '$' && !cookielessSession.MatchString(norm.NFKC.String(value))
		},
		hint: fmt.Sprintf("has letters, digits and %q, and does not end in a space", marks),
	}
}

// safeParameter reports whether a value has only word characters and these marks, and can stand in a path
// without any server taking it for a dot segment or for nothing.
func safeParameter(value, marks string) bool {
	if !utf8.ValidString(value) || strings.Trim(value, ". ") == "" || strings.Trim(value, " ") != value {
		return false
	}
	var previous rune
	for _, r := range value {
		// Persian words and emoji hold joiners, but only ever after a character outside ASCII.
		isJoiner := unicode.Is(unicode.Join_Control, r) && previous >= utf8.RuneSelf
		if !alphanumeric(r) && !strings.ContainsRune(marks, r) && !isJoiner && !safeLetter(r) {
			return false
		}
		previous = r
	}
	return true
}

// safeLetter reports whether r is a word character beyond ASCII.
func safeLetter(r rune) bool {
	if r < utf8.RuneSelf || !wordLike(r) {
		return false
	}
	// The normal form must be safe too: a server that normalises would read "℀" as "a/c".
	normalized := norm.NFKC.String(string(r))
	return !strings.ContainsFunc(normalized, func(r rune) bool { return !wordLike(r) })
}

// wordLike reports whether r is a letter, an accent, a digit or a symbol such as an emoji.
func wordLike(r rune) bool {
	skinTone := 0x1F3FB <= r && r <= 0x1F3FF
	return r != utf8.RuneError && unicode.In(r, unicode.L, unicode.M, unicode.N, unicode.So) || skinTone
}
