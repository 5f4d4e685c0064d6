package meter

// Opcodes and type codes of WebAssembly's binary format.
const (
	opUnreachable = 0x00
	opBlock       = 0x02
	opLoop        = 0x03
	opIf          = 0x04
	opElse        = 0x05
	opEnd         = 0x0b
	opBr          = 0x0c
	opBrIf        = 0x0d
	opBrTable     = 0x0e
	opCall        = 0x10
	opIndirect    = 0x11
	opDrop        = 0x1a
	opSelectTyped = 0x1c
	opLocalGet    = 0x20
	opLocalSet    = 0x21
	opGlobalGet   = 0x23
	opGlobalSet   = 0x24
	opI32Const    = 0x41
	opI64Const    = 0x42
	opF32Const    = 0x43
	opF64Const    = 0x44
	opI32GtU      = 0x4b
	opI32LeS      = 0x4c
	opI32Add      = 0x6a
	opI32Sub      = 0x6b
	opI32ShrU     = 0x76
	opPrefix      = 0xfc

	// These follow opPrefix.
	opMemoryCopy = 10
	opMemoryFill = 11

	typeI32   = 0x7f
	typeEmpty = 0x40
	typeFunc  = 0x60
)

// instruction reads one instruction. It knows WebAssembly 2.0 without vectors, passive
// data, or writes to a table. Anything else is an error: it might take long in a way
// that is not metered, or keep state outside the memory.
func (r *reader) instruction() (op byte, prefixed uint32) {
	op = r.byte()
	switch {
	case op == opBlock || op == opLoop || op == opIf, op == opBr || op == opBrIf, op == opCall,
		op >= opLocalGet && op <= 0x25, // locals, globals and table.get
		op == 0x3f || op == 0x40,       // memory.size and memory.grow
		op == opI32Const || op == opI64Const,
		op == 0xd0 || op == 0xd2: // ref.null and ref.func
		r.leb()
	case op == opIndirect, op >= 0x28 && op <= 0x3e: // loads and stores
		r.leb()
		r.leb()
	case op == opBrTable:
		r.each(func() { r.leb() })
		r.leb()
	case op == opSelectTyped:
		r.sized()
	case op == opF32Const:
		r.take(4)
	case op == opF64Const:
		r.take(8)
	case op <= 0x01, // unreachable and nop
		op == opElse, op == opEnd, op == opDrop,
		op == 0x0f,               // return
		op == 0x1b,               // select
		op >= 0x45 && op <= 0xc4, // arithmetic
		op == 0xd1:               // ref.is_null
		// These have no immediate.
	case op == opPrefix:
		prefixed = r.u32()
		switch {
		case prefixed <= 7: // saturating conversions
		case prefixed == opMemoryCopy:
			r.take(2)
		case prefixed == opMemoryFill:
			r.take(1)
		default:
			r.failf("unsupported instruction 0xfc %d", prefixed)
		}
	default:
		r.failf("unsupported instruction %#x", op)
	}
	return op, prefixed
}
