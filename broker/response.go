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

// maxBackoff clamps Retry-After, for the broker and for the code.
const maxBackoff = 10 * time.Second

// responseHeaders are those that any code may see, with those about rate limits.
var responseHeaders = []string{
	"content-disposition", "content-language", "content-range", "content-type", "date", "etag", "last-modified", "link", "location", "retry-after",
	"x-next-cursor", "x-next-page", "x-page", "x-per-page", "x-prev-page", "x-total", "x-total-count", "x-total-pages",
}

// answer is what the code may have of a response. It is not ok if that holds a secret.
func (g *grant) answer(res *http.Response, body []byte, secrets traces) (_ apicall.Answer, ok bool) {
	headers := map[string]string{}
	for name, values := range res.Header {
		name = strings.ToLower(name)
		if !slices.Contains(g.responseHeaders, name) && !strings.HasPrefix(strings.TrimPrefix(name, "x-"), "ratelimit") {
			continue
		}
		value := strings.Join(values, ", ")
		if secrets.in([]byte(value)) {
			return apicall.Answer{}, false
		}
		switch name {
		case "link":
			value = g.origin.links(res.Request.URL, value)
		case "location":
			value, _ = g.origin.link(res.Request.URL, value)
		case "retry-after":
			value = strconv.Itoa(int((retryAfter(res.Header) + time.Second - 1) / time.Second))
		}
		if value != "" {
			headers[name] = string(g.origin.hide([]byte(value)))
		}
	}
	if secrets.in(body) {
		return apicall.Answer{}, false
	}
	if isText(headers["content-type"], body) {
		body = g.origin.hide(body)
	}
	return apicall.Answer{Status: res.StatusCode, Headers: headers, Body: body}, true
}

// isText keeps the rewriting of links away from files that it would break.
func isText(contentType string, body []byte) bool {
	contentType = strings.ToLower(contentType)
	return strings.HasPrefix(contentType, "text/") || strings.Contains(contentType, "json") || utf8.Valid(body) && !slices.Contains(body, 0)
}

// retryAfter is zero if the header is missing or makes no sense.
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
