package meter

import "encoding/binary"

// code is a sequence of instructions, or any other bytes of a module, being written.
type code []byte

func (c code) op(bytes ...byte) code { return append(c, bytes...) }

func (c code) u32(n uint32) code { return binary.AppendUvarint(c, uint64(n)) }

// sized appends the length of b, and then b.
func (c code) sized(b []byte) code { return append(c.u32(uint32(len(b))), b...) }

// constant appends an i32.const instruction.
func (c code) constant(n int32) code {
	c = append(c, opI32Const)
	for ; n < -64 || n > 63; n >>= 7 {
		c = append(c, byte(n)|0x80)
	}
	return append(c, byte(n)&0x7f)
}
