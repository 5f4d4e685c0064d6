package meter

const (
	// Interval is how many loop turns pass between two ticks.
	Interval = 20_000
	// A turn's worth of a bulk instruction is 1<<bytesPerTurnLog2 bytes.
	bytesPerTurnLog2 = 4
	// pieceBytes is the most that one bulk instruction moves before the next check.
	pieceBytes = 256 << 10
)

// indices are where the metering's own parts stand in the module.
type indices struct {
	tick, copy, fill uint32 // functions
	fuel, trapped    uint32 // globals
}

// charge takes the amount that cost computes from the fuel, and ticks if it is spent.
func (x indices) charge(cost code) code {
	c := code{opGlobalGet}.u32(x.fuel).op(cost...).op(opI32Sub, opGlobalSet).u32(x.fuel)
	c = c.op(opGlobalGet).u32(x.fuel).constant(0).op(opI32LeS, opIf, typeEmpty)
	c = c.op(opCall).u32(x.tick).op(opDrop).constant(Interval).op(opGlobalSet).u32(x.fuel)
	return c.op(opEnd)
}

func (x indices) trap() code {
	return code{}.constant(1).op(opGlobalSet).u32(x.trapped).op(opUnreachable)
}

// The parameters of both bulk functions. The second is memory.fill's value.
const (
	dst = iota
	src
	length
)

func get(local byte) code { return code{opLocalGet, local} }

func advance(local, op byte) code {
	return get(local).constant(pieceBytes).op(op, opLocalSet, local)
}

// bulk is the body of a function that does what instruction does, piece by piece.
// piece moves pieceBytes and updates the parameters.
func (x indices) bulk(instruction, piece code) code {
	c := code{0, opLoop, typeEmpty} // no locals
	c = c.op(get(length)...).constant(pieceBytes).op(opI32GtU, opIf, typeEmpty)
	c = c.op(advance(length, opI32Sub)...).op(piece...)
	c = c.op(x.charge(code{}.constant(pieceBytes>>bytesPerTurnLog2))...).op(opBr, 1, opEnd, opEnd)
	c = c.op(get(dst)...).op(get(src)...).op(get(length)...).op(instruction...)
	return c.op(x.charge(get(length).constant(bytesPerTurnLog2).op(opI32ShrU))...).op(opEnd)
}

func (x indices) fillBody() code {
	fill := code{opPrefix, opMemoryFill, 0}
	return x.bulk(fill, get(dst).op(get(src)...).constant(pieceBytes).op(fill...).op(advance(dst, opI32Add)...))
}

// copyBody takes its pieces from the far end when the ranges could overlap that way.
func (x indices) copyBody() code {
	move := code{opPrefix, opMemoryCopy, 0, 0}
	end := func(local byte) code { return get(local).op(get(length)...).op(opI32Add) }
	piece := get(dst).op(get(src)...).op(opI32GtU, opIf, typeEmpty)
	piece = piece.op(end(dst)...).op(end(src)...).constant(pieceBytes).op(move...)
	piece = piece.op(opElse).op(get(dst)...).op(get(src)...).constant(pieceBytes).op(move...)
	piece = piece.op(advance(dst, opI32Add)...).op(advance(src, opI32Add)...).op(opEnd)
	return x.bulk(move, piece)
}

// body meters one function.
func (x indices) body(original []byte, trap bool) (code, error) {
	r := &reader{rest: original}
	r.each(func() { r.u32(); r.byte() }) // locals
	out := append(make(code, 0, len(original)+64), original[:len(original)-len(r.rest)]...)
	if trap {
		out = out.op(x.trap()...)
	}
	for r.more() {
		start := r.rest
		op, prefixed := r.instruction()
		switch text := start[:len(start)-len(r.rest)]; {
		case op == opLoop:
			out = out.op(text...).op(x.charge(code{}.constant(1))...)
		case op == opPrefix && prefixed == opMemoryCopy:
			out = out.op(opCall).u32(x.copy)
		case op == opPrefix && prefixed == opMemoryFill:
			out = out.op(opCall).u32(x.fill)
		default:
			out = out.op(text...)
		}
	}
	return out, r.err
}
