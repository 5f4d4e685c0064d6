package broker

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file holds a call back for approval, and sends it once that has come. The call is built first, so that
// the approver sees what would be sent and not what the code asked for.

// maxApprovalBytes bounds a body that waits for approval, since all of it is in the paused call's result.
const maxApprovalBytes = 8 << 20

// needsApproval reports whether a call on a route must wait. It also must if a server that ignores case, or a
// final dot, would take it for a more literal route that needs approval.
func (g *grant) needsApproval(matched *route, t target) bool {
	for _, r := range g.routes {
		if r == matched {
			return r.Approval
		}
		if r.Approval && r.Method == matched.Method && r.fitsLoosely(t.segments) {
			return true
		}
	}
	return false
}

func (r *route) fitsLoosely(segments []string) bool {
	loose := &route{segments: slices.Clone(r.segments)}
	for i, s := range loose.segments {
		loose.segments[i].prefix = strings.ToUpper(s.prefix)
		loose.segments[i].suffix = strings.ToUpper(s.suffix)
	}
	texts := make([]string, len(segments))
	for i, text := range segments {
		texts[i] = strings.ToUpper(strings.TrimRight(text, ". "))
	}
	return loose.fits(texts)
}

// awaitApproval hands the call to its cell's pause. It always returns a failure, which is the trace's account of
// the call. The code sees that only if the call cannot wait.
func (o *outgoing) awaitApproval(ctx context.Context) *apicall.Error {
	deferral := apicall.DeferralOf(ctx)
	if deferral == nil {
		return apicall.Fail(apicall.CodeDenied, "%s %s needs approval, and this call has no way to ask for it", o.route.Method, o.route.Path)
	}
	if o.body.inlineBytes+o.body.fileBytes > maxApprovalBytes {
		return apicall.Fail(apicall.CodeRequest, "a call that needs approval may have at most %s", size.Format(maxApprovalBytes))
	}
	// The body is about to be stored and shown, so it is charged now, as well as when it is sent.
	if failure := o.budgets.spendBody(&o.body); failure != nil {
		return failure
	}
	var body bytes.Buffer
	for _, piece := range o.body.pieces {
		if _, err := io.Copy(&body, piece.reader()); err != nil {
			return o.grant.run.spoolFailure(err)
		}
	}
	headers := o.codesHeaders()
	if !utf8.ValidString(strings.Join(headers, "")) {
		return apicall.Fail(apicall.CodeRequest, "the headers of a call that needs approval must be UTF-8")
	}
	deferral.Save = o.saving
	deferral.Approval = &sandbox.Approval{
		Grant:   o.grant.name,
		Method:  o.method,
		Path:    o.path,
		Headers: headers,
		Body:    body.Bytes(),
	}
	return apicall.Fail(apicall.CodeDenied, "it waits for approval")
}

// codesHeaders returns the headers that the code has a say in, as an [sandbox.Approval] lists them.
func (o *outgoing) codesHeaders() (lines []string) {
	for name, values := range o.header {
		name = strings.ToLower(name)
		isDefault := name == "accept" && values[0] == defaultAccept
		if slices.Contains(o.grant.requestHeaders, name) && !isDefault {
			lines = append(lines, name+": "+values[0])
		}
	}
	slices.Sort(lines)
	return lines
}

// sendApproved sends a call that has been approved. The grant may have changed since, so the call is checked
// again, and is refused unless it comes out the same. It was counted when the code made it.
func (o *outgoing) sendApproved(ctx context.Context, req *apicall.Request, t target) (apicall.Answer, *apicall.Error) {
	contentType := req.Headers["content-type"]
	// The broker framed such a body itself, and checked its parts then.
	isUpload := o.route.Multipart && strings.HasPrefix(contentType, "multipart/form-data;")
	checked := *req
	if isUpload {
		checked.Body = nil
	}
	if failure := o.build(&checked, t); failure != nil {
		return apicall.Answer{}, failure
	}
	if isUpload {
		o.header.Set("Content-Type", contentType)
		o.body.addBytes(req.Body)
	}
	sameBody := len(o.body.pieces) == 0 && len(req.Body) == 0 || len(o.body.pieces) == 1 && bytes.Equal(o.body.pieces[0].data, req.Body)
	if o.path != req.Path || !sameBody {
		return apicall.Answer{}, apicall.Fail(apicall.CodeRoute, "the grant has changed, so the call would no longer be the one that was approved")
	}
	return o.sendInSpan(ctx)
}
