package wasm

import (
	"bytes"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/hostcall"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
)

// send starts an API call. The message may come in two pieces, so that the script need
// not join a string to bytes.
func (r *cellRun) send(a quickjs.Args) (_ any, err error) {
	if r.calls == nil {
		r.calls = hostcall.New(r.ctx, r.call.Host)
	}
	var message []byte
	for i := 1; i <= 2 && err == nil; i++ {
		a.View(i, func(piece []byte) {
			if err = r.calls.Check(len(message) + len(piece)); err == nil {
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

// answers is nil, and so never ready, in a cell that has made no call.
func (r *cellRun) answers() <-chan hostcall.Answer {
	if r.calls == nil {
		return nil
	}
	return r.calls.Answers()
}

// deliver passes a body as a string if it can be one, since decoding in the engine is slow.
func (r *cellRun) deliver(answer hostcall.Answer) {
	head, body, _ := bytes.Cut(r.calls.Take(answer), []byte("\n"))
	if r.Poll() {
		return
	}
	var content quickjs.Value
	if utf8.Valid(body) {
		content = r.vm.NewString(body)
	} else {
		content = r.vm.NewValue(body)
	}
	if !r.threw(content) {
		r.threw(r.vm.Enter(opDeliver, r.vm.NewValue(int(answer.ID)), r.vm.NewString(head), content))
	}
}
