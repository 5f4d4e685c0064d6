// Package web has the host functions behind Buffer, the text codecs, URL and crypto.
// None keeps state between calls, and each bounds its own work.
package web

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
)

// maxPiece is the most bytes in one argument. The scripts cut longer data into
// pieces, between which a cell can be interrupted.
const maxPiece = 1 << 20

// Functions returns the functions that guest/wasm/web/host.d.ts declares.
func Functions() map[string]quickjs.HostFunc {
	return map[string]quickjs.HostFunc{
		"encodeUTF8":   withCopies(1, func(p [][]byte) (any, error) { return p[0], nil }),
		"lengthUTF8":   withCopies(1, func(p [][]byte) (any, error) { return len(p[0]), nil }),
		"isUTF8":       withCopies(1, func(p [][]byte) (any, error) { return utf8.Valid(p[0]), nil }),
		"decodeUTF8":   withCopies(1, func(p [][]byte) (any, error) { return decodeUTF8(p[0]), nil }),
		"encodeLatin1": withCopies(1, func(p [][]byte) (any, error) { return encodeLatin1(p[0]), nil }),
		"decodeLatin1": withCopies(1, func(p [][]byte) (any, error) { return decodeLatin1(p[0]), nil }),
		"encodingName": withCopies(1, func(p [][]byte) (any, error) { return encodingName(string(p[0])), nil }),
		"decodePiece":  withCopies(2, func(p [][]byte) (any, error) { return decodePiece(string(p[0]), p[1], false) }),
		"decodeLast":   withCopies(2, func(p [][]byte) (any, error) { return decodePiece(string(p[0]), p[1], true) }),
		"compareBytes": withCopies(2, func(p [][]byte) (any, error) { return bytes.Compare(p[0], p[1]), nil }),
		"hashUpdate":   withCopies(3, func(p [][]byte) (any, error) { return hashUpdate(string(p[0]), p[1], p[2]) }),
		"hashDigest":   withCopies(3, func(p [][]byte) (any, error) { return hashDigest(string(p[0]), p[1], p[2]) }),
		"pbkdf2":       hostPBKDF2,
		"parseURL":     withCopies(2, func(p [][]byte) (any, error) { return parseURL(string(p[0]), string(p[1])) }),
		"updateURL":    withCopies(3, func(p [][]byte) (any, error) { return updateURL(string(p[0]), string(p[1]), string(p[2])) }),
	}
}

// withCopies wraps function as a host function. It is given copies of the first count arguments, as
// bytes.
func withCopies(count int, function func([][]byte) (any, error)) quickjs.HostFunc {
	return func(a quickjs.Args) (any, error) {
		p, err := copyArgs(a, count)
		if err != nil {
			return nil, err
		}
		return function(p)
	}
}

// copyArgs copies the first count arguments out of the guest's memory. Each may have at most maxPiece
// bytes.
func copyArgs(a quickjs.Args, count int) (copies [][]byte, err error) {
	copies = make([][]byte, count)
	for i := range copies {
		a.View(i, func(data []byte) {
			if len(data) > maxPiece {
				err = outOfRange("An argument can have at most %d bytes", maxPiece)
				return
			}
			copies[i] = bytes.Clone(data)
		})
	}
	return copies, err
}

func outOfRange(format string, args ...any) error {
	return &quickjs.Throw{
		Type:       "RangeError",
		Message:    fmt.Sprintf(format, args...),
		Properties: map[string]any{"code": "ERR_OUT_OF_RANGE"},
	}
}
