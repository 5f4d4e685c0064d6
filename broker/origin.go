package broker

import (
	"bytes"
	"net/url"
	"strings"
)

// hiddenHost stands for the API's host where that is not part of a link.
const hiddenHost = "api.invalid"

// An origin takes the API's address out of its answers.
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

func plainPort(port string) string {
	if port == "80" || port == "443" {
		return ""
	}
	return port
}

// spellings are the ways in which a URL is written into a body.
var spellings = []struct{ colon, slash string }{
	{":", "/"}, {":", `\/`}, {":", `\\\/`}, {":", `\u002f`}, {"%3a", "%2f"}, {":", "%2f"}, {"%253a", "%252f"}, {":", "&#x2f;"},
}

// hide makes the links to the API relative to its base URL, so that they can be followed.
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
		if from, to, with, ok := o.replacement(lower, start, next); ok && from >= copied {
			out = append(append(out, text[copied:from]...), with...)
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

// replacement decides about one occurrence of the host's name.
func (o origin) replacement(lower []byte, start, hostEnd int) (from, to int, with string, ok bool) {
	if rest := lower[hostEnd:]; len(rest) > 0 && (inLabel(rest[0]) || rest[0] == '.' && len(rest) > 1 && inLabel(rest[1])) {
		return 0, 0, "", false
	}
	port, end := portAt(lower, hostEnd)
	for _, s := range spellings {
		before, isLink := bytes.CutSuffix(lower[:start], []byte(s.slash+s.slash))
		if !isLink {
			continue
		}
		path, inBase := bytes.CutPrefix(lower[end:], []byte(strings.ReplaceAll(strings.ToLower(o.basePath), "/", s.slash)))
		if !inBase || plainPort(port) != o.port || o.basePath != "" && len(path) > 0 && (inLabel(path[0]) || path[0] == '.') {
			return start, end, hiddenHost, true // As a path it would name something else.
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
	// It may be an ordinary word, or the end of a longer name or of an e-mail address.
	if start > 0 && !afterEscape(lower[:start]) {
		if c := lower[start-1]; inLabel(c) || c == '.' || c == '@' {
			return 0, 0, "", false
		}
	}
	return start, end, hiddenHost, bytes.ContainsAny(o.host, ".:")
}

func afterEscape(before []byte) bool { return len(before) > 1 && before[len(before)-2] == '\\' }

func inLabel(c byte) bool { return alphanumeric(rune(c)) || c == '-' || c == '_' }

// lowerASCII keeps every offset, which bytes.ToLower does not.
func lowerASCII(text []byte) []byte {
	lower := bytes.Clone(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c + 'a' - 'A'
		}
	}
	return lower
}

// link returns a reference as a path for the code. One that leads elsewhere is not ok.
func (o origin) link(from *url.URL, reference string) (path string, ok bool) {
	to, err := from.Parse(strings.TrimSpace(reference))
	if err != nil || !strings.EqualFold(to.Hostname(), from.Hostname()) || plainPort(to.Port()) != o.port {
		return "", false
	}
	rest, ok := strings.CutPrefix(to.RequestURI(), o.basePath)
	if !ok || rest != "" && rest[0] != '/' && rest[0] != '?' {
		return "", false
	}
	return "/" + strings.TrimPrefix(rest, "/"), true
}

// links rewrites a Link header.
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
