package broker_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

var refunds = broker.Grant{
	Bind: broker.Bind{Params: map[string]string{"org": "tenant"}},
	Routes: []broker.Route{
		{Method: "POST", Path: "/orders/refund", Query: []string{"org"}, Approval: true},
		{Method: "POST", Path: "/orders/{action}"},
		{Method: "POST", Path: "/files", Multipart: true, Approval: true},
	},
}

// ask makes a call as a cell that can pause does. It returns nil unless the call waits for approval.
func (r run) ask(message string) *sandbox.Approval {
	var deferral apicall.Deferral
	r.Call(apicall.WithDeferral(r.Context(), &deferral), []byte(message))
	return deferral.Approval
}

func (r run) approve(a *sandbox.Approval) string {
	return string(r.Call(apicall.WithApproval(r.Context()), apicall.EncodeApproved(a, false)))
}

const refund = `{"method":"POST","path":"/orders/refund","headers":{"Content-Type":"application/json"}}` + "\n" + `{"id":7}`

func TestWhatIsApprovedIsWhatIsSent(t *testing.T) {
	r := newRig(t, refunds, nil)
	upload := `{"method":"POST","path":"/files","parts":[{"name":"a","filename":"a.bin","size":2}]}` + "\n\xff\x00"
	for _, message := range []string{refund, upload} {
		approval := r.begin().ask(message)
		want(t, "calls sent before the approval", len(r.take()), 0)
		r.begin().approve(approval)
		sent := r.take()[0]
		want(t, "the call", fmt.Sprintf("%s %s [content-type: %s] %s", sent.Method, sent.URL, sent.Header.Get("Content-Type"), sent.body),
			fmt.Sprintf("%s %s %s %s", approval.Method, approval.Path, approval.Headers, approval.Body))
	}
	want(t, "the path that is shown", r.begin().ask(refund).Path, "/orders/refund?org=acme")
}

func TestARouteThatNeedsApprovalIsNotReachedWithout(t *testing.T) {
	r := newRig(t, refunds, nil)
	want(t, "a call that cannot pause", r.begin().raw(refund).Error.Code, "denied")
	// Many servers would take this for the guarded route.
	want(t, "another case waits", r.begin().ask(`{"method":"POST","path":"/orders/REFUND"}`) != nil, true)
	r.begin().raw(`{"method":"POST","path":"/orders/refund","approved":true}`)
	want(t, "calls sent", len(r.take()), 0)
	want(t, "another route waits", r.begin().ask(`{"method":"POST","path":"/orders/list"}`) != nil, false)
	want(t, "calls sent", len(r.take()), 1)
}

func TestAnApprovedCallIsCheckedAgain(t *testing.T) {
	approval := newRig(t, refunds, nil).begin().ask(refund)
	withdrawn := newRig(t, broker.Grant{}, nil)
	otherTenant := newRig(t, refunds, nil)
	otherTenant.use.Attributes = map[string]string{"tenant": "globex"}
	for _, r := range []*rig{withdrawn, otherTenant} {
		answer := r.begin().approve(approval)
		want(t, "it failed", strings.Contains(answer, `"error"`), true)
		want(t, "calls sent", len(r.take()), 0)
	}
}

// Whatever waits for approval is sent byte for byte as it was shown.
func FuzzApprovals(f *testing.F) {
	f.Add("/orders/refund", "application/json", []byte(`{"org":"acme"}`))
	f.Add("/orders/Refund?org=acme", "application/x-www-form-urlencoded", []byte("a=1&org=acme"))
	r := newRig(f, refunds, nil)
	f.Fuzz(func(t *testing.T, path, contentType string, body []byte) {
		call := r.begin()
		call.TB = t
		defer call.End()
		head := fmt.Sprintf(`{"method":"POST","path":%q,"headers":{"content-type":%q}}`, path, contentType)
		approval := call.ask(head + "\n" + string(body))
		if sent := r.take(); approval == nil || len(sent) > 0 {
			want(t, "it both waits and was sent", approval != nil, false)
			return
		}
		call.approve(approval)
		for _, sent := range r.take() {
			want(t, "the path", sent.RequestURI, approval.Path)
			want(t, "the same body", bytes.Equal([]byte(sent.body), approval.Body), true)
		}
	})
}
