package web

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nlnwa/whatwg-url/url"
)

const (
	// maxURL bounds each text that the parser is given.
	maxURL = 32 << 10
	// maxAuthority bounds the credentials and host, on which the parser takes quadratic time.
	maxAuthority = 2 << 10
	// maxSegments bounds the slashes in a path, which the parser joins in quadratic time.
	maxSegments = 256
)

// parseURL returns the parts of input, or nil if it is not a URL. An empty base is none.
func parseURL(input, base string) (any, error) {
	return parseWithinBounds(func() (*url.Url, error) {
		if base == "" {
			return url.Parse(input)
		}
		return url.ParseRef(base, input)
	}, input, base)
}

// setters has the function that assigns to each part of a URL.
var setters = map[string]func(*url.Url, string){
	"protocol": (*url.Url).SetProtocol,
	"username": (*url.Url).SetUsername,
	"password": (*url.Url).SetPassword,
	"host":     (*url.Url).SetHost,
	"hostname": (*url.Url).SetHostname,
	"port":     (*url.Url).SetPort,
	"pathname": (*url.Url).SetPathname,
	"search":   (*url.Url).SetSearch,
	"hash":     (*url.Url).SetHash,
}

// updateURL returns the parts of href after an assignment to one of them.
func updateURL(href, part, value string) (any, error) {
	// bounded is a URL in which value would be parsed as that part, for the checks of size.
	bounded := value
	switch part {
	case "username", "password", "host", "hostname":
		if len(value) > maxAuthority {
			return nil, longAuthority()
		}
	case "pathname":
		bounded = "./" + strings.NewReplacer("?", "_", "#", "_").Replace(value) // It is all path.
	case "search", "hash":
		bounded = "?" + value // It has no authority or path.
	}
	return parseWithinBounds(func() (*url.Url, error) {
		set := setters[part]
		if set == nil {
			return nil, errors.New("no such part")
		}
		u, err := url.Parse(href)
		if err == nil {
			set(u, value)
		}
		return u, err
	}, href, bounded)
}

// parseWithinBounds runs parse, which cannot be interrupted, if the texts that it will read are small
// enough. It returns the URL's parts, or nil if parse finds no URL.
func parseWithinBounds(parse func() (*url.Url, error), texts ...string) (_ any, err error) {
	for _, text := range texts {
		if len(text) > maxURL {
			return nil, outOfRange("A URL can have at most %d bytes", maxURL)
		}
		if len(authority(text)) > maxAuthority {
			return nil, longAuthority()
		}
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("parsing a URL: %v", cause)
		}
	}()
	u, invalid := parse()
	if invalid != nil {
		return nil, nil // Not being a URL is an answer, which URL.canParse asks for.
	}
	for _, text := range texts {
		path := beforeQuery(text)
		if !u.OpaquePath() && strings.Count(path, "/")+strings.Count(path, `\`) > maxSegments {
			return nil, outOfRange("A URL can have at most %d slashes before its query", maxSegments)
		}
	}
	return map[string]string{
		"href":     u.Href(false),
		"protocol": u.Protocol(),
		"username": u.Username(),
		"password": u.Password(),
		"host":     u.Host(),
		"hostname": u.Hostname(),
		"port":     u.Port(),
		"pathname": u.Pathname(),
		"search":   u.Search(),
		"hash":     u.Hash(),
	}, nil
}

// authority returns a stretch of text at least as long as whatever the parser could
// take for the credentials and host.
func authority(text string) string {
	text = strings.NewReplacer("\t", "", "\n", "", "\r", "").Replace(text)
	text = strings.TrimLeftFunc(beforeQuery(text), func(r rune) bool { return r <= ' ' })
	special := false // The URL Standard's "special" schemes need no slashes before the host.
	if end := strings.IndexAny(text, `:/\`); end >= 0 && text[end] == ':' {
		special = slices.Contains([]string{"http", "https", "ws", "wss", "ftp"}, strings.ToLower(text[:end]))
		text = text[end+1:]
	}
	afterSlashes := strings.TrimLeft(text, `/\`)
	if !special && len(text)-len(afterSlashes) < 2 {
		return ""
	}
	beforePath, _, _ := strings.Cut(afterSlashes, "/")
	return beforePath
}

func beforeQuery(text string) string {
	if end := strings.IndexAny(text, "?#"); end >= 0 {
		return text[:end]
	}
	return text
}

func longAuthority() error {
	return outOfRange("The credentials and host of a URL can have at most %d bytes", maxAuthority)
}
