package broker

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// maxBackoff bounds a Retry-After, both as the broker obeys it and as the code sees it.
const maxBackoff = 10 * time.Second

// responseHeaders are those that any code may see. It may also see those about rate limits.
var responseHeaders = []string{
	"content-disposition", "content-language", "content-range", "content-type", "date", "etag", "last-modified", "link", "location", "retry-after",
	"x-next-cursor", "x-next-page", "x-page", "x-per-page", "x-prev-page", "x-total", "x-total-count", "x-total-pages",
}

// readAnswer returns what the code may see of a response: the allowed headers and the body, without the API's
// address. It fails with errEchoed if any of that holds a secret.
func (o *outgoing) readAnswer(ctx context.Context, res *http.Response) (answer apicall.Answer, failure *apicall.Error) {
	_, _, secrets := o.grant.state()
	headers, clean := o.grant.visibleHeaders(res, secrets)
	if !clean {
		return answer, errEchoed
	}
	encoding := res.Header.Get("Content-Encoding")
	if encoding != "" && encoding != "identity" {
		if n, _ := io.CopyN(io.Discard, res.Body, 1); n > 0 {
			return answer, apicall.Fail(apicall.CodeUpstream, "the answer has an encoding that was not asked for, so it could not be checked")
		}
	}
	if o.saving && res.StatusCode >= 200 && res.StatusCode <= 299 {
		answer, failure = o.save(ctx, res)
	} else {
		answer.Body, failure = o.readChecked(ctx, res)
	}
	answer.Status = res.StatusCode
	answer.Headers = headers
	return answer, failure
}

// readChecked returns a response's whole body, as the code may see it.
func (o *outgoing) readChecked(ctx context.Context, res *http.Response) ([]byte, *apicall.Error) {
	body, failure := o.readBody(ctx, res)
	if failure != nil {
		return nil, failure
	}
	if _, _, secrets := o.grant.state(); secrets.foundIn(body) {
		return nil, errEchoed
	}
	if isText(res.Header.Get("Content-Type"), body) {
		body = o.grant.origin.hide(body)
	}
	return body, nil
}

// readBody charges the bytes as they arrive, so that calls in flight together cannot overrun the budget.
func (o *outgoing) readBody(ctx context.Context, res *http.Response) ([]byte, *apicall.Error) {
	limit := o.budgets.responseLimit()
	body := make([]byte, 0, min(max(res.ContentLength+1, 512), 64<<10))
	for {
		if len(body) == cap(body) {
			// The body, the copy with the API's address taken out, and the message for the code each need room.
			more := min(int64(len(body)), limit+1-int64(len(body)))
			if admit.Reserve(ctx, 3*more, admit.DuringCode) != nil {
				return nil, errNoMemory
			}
			body = append(make([]byte, 0, int64(len(body))+more), body...)
		}
		n, err := res.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		failure := o.budgets.spendBytes(int64(n))
		switch {
		case failure != nil:
			return nil, failure
		case int64(len(body)) > limit:
			return nil, apicall.Fail(apicall.CodeBudget, "the answer is past the limit of %s: save a large one to a file", size.Format(limit))
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, networkFailure(ctx, err)
		}
	}
}

// visibleHeaders returns the headers that the code may see. It reports false if one of them holds a secret.
func (g *grant) visibleHeaders(res *http.Response, secrets secretForms) (_ map[string]string, clean bool) {
	headers := map[string]string{}
	for name, values := range res.Header {
		name = strings.ToLower(name)
		aboutRateLimits := strings.HasPrefix(strings.TrimPrefix(name, "x-"), "ratelimit")
		if !aboutRateLimits && !slices.Contains(g.responseHeaders, name) {
			continue
		}
		value := strings.Join(values, ", ")
		if secrets.foundIn([]byte(value)) {
			return nil, false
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
	return headers, true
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
