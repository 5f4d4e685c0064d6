package record

import (
	"strconv"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func rewindSection(rewind *sandbox.Rewind) sandbox.Section {
	return section("request.rewind", func(f fields) fields {
		return f.text(strconv.FormatUint(rewind.ToSequence, 10)).flag(rewind.AllowFilesOnly)
	})
}

func lastingCall(f fields, call sandbox.LastingCall) fields {
	f = f.text(strconv.FormatUint(call.Sequence, 10)).text(call.Tool).text(call.Input).flag(call.Answered).flag(call.API != nil)
	if call.API != nil {
		f = brokeredCall(f, *call.API)
	}
	return f
}
