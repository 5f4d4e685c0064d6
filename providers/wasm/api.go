package wasm

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/hostcall"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
)

// send is the host function that starts an API call. Its arguments are the call's ID and the message,
// which may come in two pieces so that the script need not join a string to bytes.
func (r *cellRun) send(a quickjs.Args) (_ any, err error) {
	r.openCalls()
	r.roundsIntegers = a.Int(3) == 0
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

func (r *cellRun) openCalls() {
	if r.calls == nil {
		r.calls = hostcall.New(r.ctx, r.call.Host, r.call.Pausing)
	}
}

// answers returns the channel of API answers. It is nil, and so never ready, until the cell makes a
// call.
func (r *cellRun) answers() <-chan hostcall.Answer {
	if r.calls == nil {
		return nil
	}
	return r.calls.Answers()
}

// take gives the guest an answer, unless its call waits for the application.
func (r *cellRun) take(answer hostcall.Answer) {
	if message := r.calls.Take(answer); message != nil {
		r.deliver(answer.ID, message)
	}
}

// deliver gives a message to the guest. A body that is valid UTF-8 goes in as a string, because decoding it
// inside the engine is slow.
func (r *cellRun) deliver(id uint64, message []byte) {
	header, body, _ := bytes.Cut(message, []byte("\n"))
	if r.Poll() {
		return
	}
	if r.roundsIntegers && bytes.Contains(header, []byte("json")) && hasUnsafeInteger(body) {
		header = []byte(wouldRound)
		body = nil
	}
	var content quickjs.Value
	if utf8.Valid(body) {
		content = r.vm.NewString(body)
	} else {
		content = r.vm.NewValue(body)
	}
	if !r.failIfThrown(content) {
		r.failIfThrown(r.vm.Enter(opDeliver, r.vm.NewValue(int(id)), r.vm.NewString(header), content))
	}
}

// wouldRound replaces an answer that a session from the first release would misread in silence.
const wouldRound = `{"error":{"code":"request","message":"the call was made, but its answer has an integer that this ` +
	`session's interpreter, which is from an older release, would round: run the cell with restart"}}`

// safeDigits is the length of the longest integers that a JavaScript number always holds.
const safeDigits = 15

// hasLongNumber is a host function. It reports whether a text has more than safeDigits digits in a row.
func hasLongNumber(a quickjs.Args) (any, error) {
	var found bool
	a.View(0, func(text []byte) { found = hasLongDigits(text) })
	return found, nil
}

func hasLongDigits(text []byte) bool {
	run := 0
	for _, c := range text {
		run++
		if c < '0' || c > '9' {
			run = 0
		}
		if run > safeDigits {
			return true
		}
	}
	return false
}

// hasUnsafeInteger reports whether JSON has an integer that a JavaScript number cannot hold.
func hasUnsafeInteger(body []byte) bool {
	if !hasLongDigits(body) || !json.Valid(body) {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return false
		}
		number, _ := token.(json.Number)
		value, _ := number.Float64()
		if math.Abs(value) >= 1<<53 && !strings.ContainsAny(number.String(), ".eE") {
			return true
		}
	}
}
