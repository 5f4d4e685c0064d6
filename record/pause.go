package record

import (
	"strconv"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func resumeSection(resume *sandbox.Resume) sandbox.Section {
	return section("request.resume", func(f fields) fields {
		f = f.text(strconv.FormatUint(resume.Sequence, 10)).flag(resume.Cancel)
		return list(f, resume.Answers, func(f fields, a sandbox.Answer) fields {
			return f.text(a.ID).hash([]byte(a.Output)).text(a.Error).flag(a.Approved).flag(a.Denied)
		})
	})
}

func pendingCall(f fields, call sandbox.PendingCall) fields {
	f = f.text(call.ID).text(call.Tool).hash([]byte(call.Input)).flag(call.Approval != nil)
	if a := call.Approval; a != nil {
		f = list(f.text(a.Grant).text(a.Method).text(a.Path), a.Headers, fields.text).hash(a.Body)
	}
	return f
}
