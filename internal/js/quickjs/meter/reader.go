package meter

import (
	"errors"
	"fmt"
)

var errShort = errors.New("the module ends too soon")

// A reader decodes WebAssembly's binary format. It keeps its first error, and from then on reads as if
// at the end, so a caller need check err only once.
type reader struct {
	unread []byte
	err    error
}

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
	r.unread = nil
}

func (r *reader) more() bool { return len(r.unread) > 0 }

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.unread)) {
		r.failf("%w", errShort)
		return nil
	}
	taken := r.unread[:n]
	r.unread = r.unread[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

// leb reads a LEB128 number without regard to its sign.
func (r *reader) leb() (value uint64, bits uint) {
	for bits < 70 {
		b := r.byte()
		value |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return value, bits
		}
	}
	r.failf("a number is too long")
	return 0, bits
}

func (r *reader) u32() uint32 {
	value, _ := r.leb()
	return uint32(value)
}

// i32 reads a signed LEB128 number.
func (r *reader) i32() int32 {
	value, bits := r.leb()
	shift := 64 - min(bits, 64)
	return int32(int64(value<<shift) >> shift)
}

// sized reads a length, and then that many bytes.
func (r *reader) sized() []byte { return r.take(r.u32()) }

// each reads a vector's length, and calls item to read each element.
func (r *reader) each(item func()) {
	for n := r.u32(); n > 0 && r.err == nil; n-- {
		if !r.more() {
			r.failf("%w", errShort)
			return
		}
		item()
	}
}
