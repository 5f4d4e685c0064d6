package meter

import (
	"encoding/binary"
	"errors"
	"fmt"
)

var errShort = errors.New("the module ends too soon")

// reader keeps its first error, and then reads as if at the end.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
	r.rest = nil
}

func (r *reader) more() bool { return len(r.rest) > 0 }

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.failf("%w", errShort)
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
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
		if bits += 7; b < 0x80 {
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

func (r *reader) i32() int32 {
	value, bits := r.leb()
	shift := 64 - min(bits, 64)
	return int32(int64(value<<shift) >> shift)
}

func (r *reader) sized() []byte { return r.take(r.u32()) }

// each reads a vector.
func (r *reader) each(item func()) {
	for n := r.u32(); n > 0 && r.err == nil; n-- {
		if !r.more() {
			r.failf("%w", errShort)
			return
		}
		item()
	}
}

// code is a sequence of instructions, or any other bytes of a module, being written.
type code []byte

func (c code) op(bytes ...byte) code { return append(c, bytes...) }

func (c code) u32(n uint32) code { return binary.AppendUvarint(c, uint64(n)) }

func (c code) sized(b []byte) code { return append(c.u32(uint32(len(b))), b...) }

func (c code) constant(n int32) code {
	c = append(c, opI32Const)
	for ; n < -64 || n > 63; n >>= 7 {
		c = append(c, byte(n)|0x80)
	}
	return append(c, byte(n)&0x7f)
}
