package meter

// This file writes the instructions that metering adds. A global holds the fuel. Each loop turn burns
// one unit, and when none is left the code calls the tick function and refills it.

const (
	// Interval is how many loop turns pass between two ticks.
	Interval = 20_000
	// A bulk instruction is charged one loop turn for every 1<<bytesPerTurnLog2 bytes.
	bytesPerTurnLog2 = 4
	// pieceBytes is the most that one bulk instruction moves before the next check.
	pieceBytes = 256 << 10
)

// indices are the numbers of the functions and globals that metering uses, in the rewritten module.
type indices struct {
	tick, copy, fill uint32 // functions
	fuel, trapped    uint32 // globals
}

// charge returns code that takes from the fuel the amount that cost computes, and ticks if none is left.
func (x indices) charge(cost code) code {
	// fuel -= cost
	c := code{opGlobalGet}.u32(x.fuel).op(cost...).op(opI32Sub, opGlobalSet).u32(x.fuel)
	// if fuel <= 0
	c = c.op(opGlobalGet).u32(x.fuel).constant(0).op(opI32LeS, opIf, typeEmpty)
	// then tick(), and fuel = Interval
	c = c.op(opCall).u32(x.tick).op(opDrop).constant(Interval).op(opGlobalSet).u32(x.fuel)
	return c.op(opEnd)
}

// trap returns code that sets [TrappedGlobal] and then traps.
func (x indices) trap() code {
	return code{}.constant(1).op(opGlobalSet).u32(x.trapped).op(opUnreachable)
}

// The parameters of the two functions that replace memory.copy and memory.fill. For a fill, src is the byte's value.
const (
	dst = iota
	src
	length
)

func get(local byte) code { return code{opLocalGet, local} }

// advance returns code that adds pieceBytes to a parameter, or subtracts it, as op says.
func advance(local, op byte) code {
	return get(local).constant(pieceBytes).op(op, opLocalSet, local)
}

// bulk returns the body of a function that does what a bulk instruction does, but piece by piece,
// with a charge for each. piece must handle pieceBytes of the range, and update dst and src.
func (x indices) bulk(instruction, piece code) code {
	c := code{0, opLoop, typeEmpty} // The zero declares no locals.
	// while length > pieceBytes
	c = c.op(get(length)...).constant(pieceBytes).op(opI32GtU, opIf, typeEmpty)
	// do length -= pieceBytes, handle one piece, and charge for it
	c = c.op(advance(length, opI32Sub)...).op(piece...)
	c = c.op(x.charge(code{}.constant(pieceBytes>>bytesPerTurnLog2))...).op(opBr, 1, opEnd, opEnd)
	// Then handle the remainder, and charge for it.
	c = c.op(get(dst)...).op(get(src)...).op(get(length)...).op(instruction...)
	return c.op(x.charge(get(length).constant(bytesPerTurnLog2).op(opI32ShrU))...).op(opEnd)
}

func (x indices) fillBody() code {
	fill := code{opPrefix, opMemoryFill, 0}
	piece := get(dst).op(get(src)...).constant(pieceBytes).op(fill...)
	piece = piece.op(advance(dst, opI32Add)...)
	return x.bulk(fill, piece)
}

// copyBody returns the replacement for memory.copy. The ranges may overlap, so if dst is above src it
// copies the last piece first.
func (x indices) copyBody() code {
	move := code{opPrefix, opMemoryCopy, 0, 0}
	end := func(local byte) code { return get(local).op(get(length)...).op(opI32Add) }
	piece := get(dst).op(get(src)...).op(opI32GtU, opIf, typeEmpty)
	piece = piece.op(end(dst)...).op(end(src)...).constant(pieceBytes).op(move...)
	piece = piece.op(opElse).op(get(dst)...).op(get(src)...).constant(pieceBytes).op(move...)
	piece = piece.op(advance(dst, opI32Add)...).op(advance(src, opI32Add)...).op(opEnd)
	return x.bulk(move, piece)
}

// body returns a function's body with metering added. If trap is set, the function traps on entry.
func (x indices) body(original []byte, trap bool) (code, error) {
	r := &reader{unread: original}
	// The declarations of locals, each a count and a type, are copied as they are.
	r.each(func() {
		r.u32()
		r.byte()
	})
	out := append(make(code, 0, len(original)+64), original[:len(original)-len(r.unread)]...)
	if trap {
		out = out.op(x.trap()...)
	}
	for r.more() {
		start := r.unread
		op, prefixed := r.instruction()
		text := start[:len(start)-len(r.unread)]
		switch {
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
