package broker

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// maxBackoff bounds a Retry-After, both as the broker obeys it and as the code sees it.
const maxBackoff = 10 * time.Second

// responseHeaders are those that any code may see. It may also see those about rate limits.
var responseHeaders = []string{
	"content-disposition", "content-language", "content-range", "content-type", "date", "etag", "last-modified", "link", "location", "retry-after",
	"x-next-cursor", "x-next-page", "x-page", "x-per-page", "x-prev-page", "x-total", "x-total-count", "x-total-pages",
}

// answer returns what the code may see of a response: the allowed headers and the body, without the API's
// address. It reports false if any of that holds a secret.
func (g *grant) answer(res *http.Response, body []byte, secrets secretForms) (_ apicall.Answer, ok bool) {
	headers := map[string]string{}
	for name, values := range res.Header {
		name = strings.ToLower(name)
		aboutRateLimits := strings.HasPrefix(strings.TrimPrefix(name, "x-"), "ratelimit")
		if !aboutRateLimits && !slices.Contains(g.responseHeaders, name) {
			continue
		}
		value := strings.Join(values, ", ")
		if secrets.foundIn([]byte(value)) {
			return apicall.Answer{}, false
		}
		switch name {
		case "link":
			value = g.origin.links(res.Request.URL, value)
		case "location":
			value, _ = g.origin.link(res.Request.URL, value)
		case "retry-after":
			seconds := (retryAfter(res.Header) + time.Second - 1) / time.Second // Rounded up.
			value = strconv.Itoa(int(seconds))
		}
		if value != "" {
			headers[name] = string(g.origin.hide([]byte(value)))
		}
	}
	if secrets.foundIn(body) {
		return apicall.Answer{}, false
	}
	if isText(headers["content-type"], body) {
		body = g.origin.hide(body)
	}
	return apicall.Answer{Status: res.StatusCode, Headers: headers, Body: body}, true
}

// isText reports whether links in a body may be rewritten. Rewriting would corrupt a binary file.
func isText(contentType string, body []byte) bool {
	contentType = strings.ToLower(contentType)
	if strings.HasPrefix(contentType, "text/") || strings.Contains(contentType, "json") {
		return true
	}
	return utf8.Valid(body) && !slices.Contains(body, 0)
}

// retryAfter returns the pause that the API asks for, up to maxBackoff. It is zero if the header is missing or
// malformed.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	var wait time.Duration
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds > 0 {
		wait = time.Duration(min(seconds, maxBackoff.Seconds()) * float64(time.Second))
	} else if date, err := http.ParseTime(text); err == nil {
		wait = time.Until(date)
	}
	return min(max(wait, 0), maxBackoff)
}
