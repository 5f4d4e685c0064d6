package openapi

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// firstServer returns the URL of the first server in the first of the levels that lists any, with its
// variables set to their defaults.
func firstServer(levels ...object) string {
	for _, level := range levels {
		if servers := level.list("servers"); len(servers) > 0 {
			server := asObject(servers[0])
			var defaults []string
			for name, variable := range server.object("variables") {
				if value := asObject(variable)["default"]; value != nil && len(fmt.Sprint(value)) <= maxURL {
					defaults = append(defaults, "{"+name+"}", fmt.Sprint(value))
				}
			}
			address := fmt.Sprintf("%.*s", maxURL, server.text("url"))
			return strings.TrimRight(strings.NewReplacer(defaults...).Replace(address), "/")
		}
	}
	return ""
}

// maxURL bounds a server's URL and each of its variables.
const maxURL = 2048

// pickServer returns the grant's base URL, and the calls that belong to its server. Among the calls' servers
// it prefers the one in --base-url, then the description's own, and then the first call's.
func (im *importer) pickServer(calls []*call) (string, []*call, error) {
	serverOf := func(c *call) string { return firstServer(c.spec, c.item, im.root) }
	given := strings.TrimRight(im.BaseURL, "/")
	server := serverOf(calls[0])
	for _, preferred := range []string{firstServer(im.root), given} {
		if preferred != "" && slices.ContainsFunc(calls, func(c *call) bool { return serverOf(c) == preferred }) {
			server = preferred
		}
	}
	if given == "" && (!strings.Contains(server, "://") || strings.Contains(server, "{")) {
		return "", nil, fmt.Errorf("its server %.200q is not a whole URL: give one with --base-url", server)
	}
	return cmp.Or(given, server), im.keepValid(calls, func(c *call) error {
		if own := serverOf(c); own != server {
			return fmt.Errorf("its server is %.200q, and a grant has only one", own)
		}
		return nil
	}), nil
}

// hostPattern returns a pattern for the API's address in a text. If the URL has no host, the pattern never
// matches.
func hostPattern(baseURL string) *regexp.Regexp {
	address, err := url.Parse(baseURL)
	if err != nil || address.Hostname() == "" {
		return regexp.MustCompile(`\b\B`)
	}
	name := regexp.QuoteMeta(strings.ToValidUTF8(address.Hostname(), ""))
	return regexp.MustCompile(`(?i)(https?://)?\b` + name + `\b(:\d+)?`)
}

// modelText returns a text from the description as a model may see it: on one line, and without the API's
// address.
func (im *importer) modelText(text string) string {
	return oneLine(im.host.ReplaceAllString(text, "(the API)"))
}
