package broker

import (
	"bytes"
	"net/url"
	"strings"
)

// hiddenHost replaces the API's host wherever a relative link cannot.
const hiddenHost = "api.invalid"

// An origin is an API's address, in the form needed to take it out of the API's answers.
type origin struct {
	host []byte // In lower case.
	// port is empty for either scheme's default, since an API behind a TLS proxy often links to http://.
	port     string
	basePath string
}

func newOrigin(base *url.URL) origin {
	host := strings.TrimSuffix(strings.ToLower(base.Host), ":"+base.Port())
	return origin{host: []byte(host), port: plainPort(base.Port()), basePath: strings.TrimRight(base.EscapedPath(), "/")}
}

// plainPort returns "" for the default port of either scheme, and any other port as it is.
func plainPort(port string) string {
	if port == "80" || port == "443" {
		return ""
	}
	return port
}

// spellings are the ways in which a URL's colon and slashes are written in a body: plainly, or escaped for
// JSON, for another URL or for HTML. They are in lower case.
var spellings = []struct{ colon, slash string }{
	{":", "/"},
	{":", `\/`},
	{":", `\\\/`},
	{":", `\u002f`},
	{"%3a", "%2f"},
	{":", "%2f"},
	{"%253a", "%252f"},
	{":", "&#x2f;"},
}

// hide takes the API's address out of text. A link to something under the base URL becomes a path that the
// code can call, and any other mention of the host becomes [hiddenHost].
func (o origin) hide(text []byte) []byte {
	lower := lowerASCII(text)
	var out []byte
	copied := 0
	for next := 0; ; {
		i := bytes.Index(lower[next:], o.host)
		if i < 0 {
			break
		}
		start := next + i
		next = start + len(o.host)
		from, to, with, ok := o.replacement(lower, start, next)
		if ok && from >= copied {
			out = append(out, text[copied:from]...)
			out = append(out, with...)
			copied, next = to, to
		}
	}
	if copied == 0 {
		return text
	}
	return append(out, text[copied:]...)
}

// portAt reads the port that follows the host, if there is one.
func portAt(lower []byte, hostEnd int) (port string, end int) {
	for _, colon := range []string{":", "%3a", "%253a"} {
		if after, ok := bytes.CutPrefix(lower[hostEnd:], []byte(colon)); ok {
			if digits := len(after) - len(bytes.TrimLeft(after, "0123456789")); digits > 0 {
				return string(after[:digits]), hostEnd + len(colon) + digits
			}
		}
	}
	return "", hostEnd
}

// replacement looks at one occurrence of the host's name, lower[start:hostEnd]. If it must be hidden,
// replacement returns the range of bytes to replace, and the text to put there.
func (o origin) replacement(lower []byte, start, hostEnd int) (from, to int, with string, ok bool) {
	if continuesName(lower[hostEnd:]) {
		return 0, 0, "", false
	}
	port, end := portAt(lower, hostEnd)
	for _, s := range spellings {
		before, isLink := bytes.CutSuffix(lower[:start], []byte(s.slash+s.slash))
		if !isLink {
			continue
		}
		basePath := strings.ReplaceAll(strings.ToLower(o.basePath), "/", s.slash)
		path, hasBasePath := bytes.CutPrefix(lower[end:], []byte(basePath))
		// The base path /v1 is a prefix of /v10 too.
		continuesSegment := o.basePath != "" && len(path) > 0 && (inLabel(path[0]) || path[0] == '.')
		if !hasBasePath || continuesSegment || plainPort(port) != o.port {
			// The link leads outside the base URL, so as a relative path it would name something else.
			return start, end, hiddenHost, true
		}
		for _, scheme := range []string{"https", "http", "wss", "ws"} {
			before = bytes.TrimSuffix(before, []byte(scheme+s.colon))
		}
		if !bytes.HasPrefix(path, []byte(s.slash)) {
			with = s.slash
		}
		return len(before), len(lower) - len(path), with, true
	}
	if port != "" && port == o.port {
		return start, end, hiddenHost, true
	}
	// This is not a link. Leave it if it is the end of a longer name, or of an e-mail address.
	if start > 0 && !afterEscape(lower[:start]) {
		if c := lower[start-1]; inLabel(c) || c == '.' || c == '@' {
			return 0, 0, "", false
		}
	}
	// A host with no dot or colon, such as "orders", may be an ordinary word here.
	return start, end, hiddenHost, bytes.ContainsAny(o.host, ".:")
}

// continuesName reports whether the bytes after a host's name make it the start of a longer name.
func continuesName(after []byte) bool {
	after = bytes.TrimPrefix(after, []byte("."))
	return len(after) > 0 && inLabel(after[0])
}

// afterEscape reports whether before ends with an escape such as \n, whose letter is no part of a name.
func afterEscape(before []byte) bool { return len(before) > 1 && before[len(before)-2] == '\\' }

// inLabel reports whether c can be in one label of a host's name.
func inLabel(c byte) bool { return alphanumeric(rune(c)) || c == '-' || c == '_' }

// lowerASCII returns a lower-case copy in which every byte keeps its offset. bytes.ToLower can change the
// length of a character.
func lowerASCII(text []byte) []byte {
	lower := bytes.Clone(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c + 'a' - 'A'
		}
	}
	return lower
}

// link resolves a reference in the answer to the request for from, and returns it as a path that the code can
// call. It reports false for one that leads outside the base URL.
func (o origin) link(from *url.URL, reference string) (path string, ok bool) {
	to, err := from.Parse(strings.TrimSpace(reference))
	if err != nil || !strings.EqualFold(to.Hostname(), from.Hostname()) || plainPort(to.Port()) != o.port {
		return "", false
	}
	relative, ok := strings.CutPrefix(to.RequestURI(), o.basePath)
	if !ok || relative != "" && relative[0] != '/' && relative[0] != '?' {
		return "", false
	}
	return "/" + strings.TrimPrefix(relative, "/"), true
}

// links rewrites the links in a Link header as paths, and drops those that lead outside the base URL.
func (o origin) links(from *url.URL, header string) string {
	var kept []string
	for _, item := range strings.Split(header, "<")[1:] {
		reference, parameters, _ := strings.Cut(item, ">")
		if path, ok := o.link(from, reference); ok {
			kept = append(kept, "<"+path+">"+strings.TrimRight(parameters, ", "))
		}
	}
	return strings.Join(kept, ", ")
}
