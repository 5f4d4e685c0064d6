package wasm

import (
	"bytes"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/hostcall"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
)

// send is the host function that starts an API call. Its arguments are the call's ID and the message,
// which may come in two pieces so that the script need not join a string to bytes.
func (r *cellRun) send(a quickjs.Args) (_ any, err error) {
	if r.calls == nil {
		r.calls = hostcall.New(r.ctx, r.call.Host)
	}
	var message []byte
	for i := 1; i <= 2 && err == nil; i++ {
		a.View(i, func(piece []byte) {
			// The size is checked before the copy, so that a huge message costs the host nothing.
			err = r.calls.Check(len(message) + len(piece))
			if err == nil {
				message = append(message, piece...)
			}
		})
	}
	if err == nil {
		err = r.calls.Send(uint64(uint32(a.Int(0))), message)
	}
	if err != nil {
		return nil, &quickjs.Throw{Type: "RangeError", Message: err.Error()}
	}
	return nil, nil
}

// answers returns the channel of API answers. It is nil, and so never ready, until the cell makes a
// call.
func (r *cellRun) answers() <-chan hostcall.Answer {
	if r.calls == nil {
		return nil
	}
	return r.calls.Answers()
}

// deliver gives an API call's answer to the guest. A body that is valid UTF-8 goes in as a string,
// because decoding it inside the engine is slow.
func (r *cellRun) deliver(answer hostcall.Answer) {
	header, body, _ := bytes.Cut(r.calls.Take(answer), []byte("\n"))
	if r.Poll() {
		return
	}
	var content quickjs.Value
	if utf8.Valid(body) {
		content = r.vm.NewString(body)
	} else {
		content = r.vm.NewValue(body)
	}
	if !r.failIfThrown(content) {
		r.failIfThrown(r.vm.Enter(opDeliver, r.vm.NewValue(int(answer.ID)), r.vm.NewString(header), content))
	}
}
