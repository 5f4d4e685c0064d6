package meter

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

const memoryBytes = 32 << 16

// assemble returns a module that imports "tick", has 2 MiB of memory with some data,
// and exports body as "run". The body has eight locals.
func assemble(body code) []byte {
	name := func(s string) code { return code{}.sized([]byte(s)) }
	m := module{5: code{1, 0, memoryBytes >> 16}}
	m.add(sectionType, code{typeFunc, 0, 1, typeI32}, code{typeFunc, 0, 0})
	m.add(sectionImport, name("env").op(name("tick")...).op(kindFunction, 0))
	m.add(sectionFunction, code{1})
	m.add(sectionExport, name("run").op(kindFunction, 1), name("memory").op(2, 0))
	m.add(sectionCode, code{}.sized(code{1, 8, typeI32}.op(body...).op(opEnd)))
	m.add(sectionData, code{0}.constant(70_000).op(opEnd).sized([]byte("data")))
	return m.join()
}

// repeat runs body n times, counting in a local.
func repeat(local byte, n int32, body code) code {
	c := code{}.constant(n).op(opLocalSet, local, opLoop, typeEmpty).op(body...)
	return c.op(get(local)...).constant(1).op(opI32Sub, 0x22, local, opBrIf, 0, opEnd)
}

func bulk(op byte, a, b, n int32) code {
	c := code{}.constant(a).constant(b).constant(n).op(opPrefix, op, 0)
	if op == opMemoryCopy {
		c = c.op(0)
	}
	return c
}

func randomProgram(random *rand.Rand, depth byte) (c code) {
	for range 1 + random.IntN(4) {
		n := random.Int32N([]int32{64, pieceBytes + 2, 3 * pieceBytes}[random.IntN(3)])
		at := func() int32 { return random.Int32N(memoryBytes - n) }
		switch kind := random.IntN(4); {
		case kind == 0 && depth < 2:
			c = c.op(repeat(depth, 1+random.Int32N(3), randomProgram(random, depth+1))...)
		case kind == 1:
			c = c.op(bulk(opMemoryFill, at(), random.Int32(), n)...)
		case kind == 2:
			c = c.op(bulk(opMemoryCopy, at(), at(), n)...)
		default:
			c = c.constant(at()&^7).constant(-random.Int32()).op(0x36, 0, 0) // i32.store
		}
	}
	return c
}

type outcome struct {
	memory []byte
	ticks  int
	err    error
	module api.Module
}

func execute(t *testing.T, binary []byte, data []Segment, start []byte) (out outcome) {
	t.Helper()
	runtime := wazero.NewRuntime(t.Context())
	t.Cleanup(func() { _ = runtime.Close(context.Background()) })
	_, err := runtime.NewHostModuleBuilder("env").NewFunctionBuilder().
		WithFunc(func() int32 { out.ticks++; return 0 }).Export("tick").Instantiate(t.Context())
	if err == nil {
		out.module, err = runtime.Instantiate(t.Context(), binary)
	}
	if err != nil {
		t.Fatal(err)
	}
	out.memory, _ = out.module.Memory().Read(0, memoryBytes)
	for _, segment := range data {
		copy(out.memory[segment.Offset:], segment.Data)
	}
	for i, b := range start {
		out.memory[i] ^= b
	}
	_, out.err = out.module.ExportedFunction("run").Call(t.Context())
	return out
}

func metered(t *testing.T, binary []byte, options Options, start []byte) outcome {
	t.Helper()
	options.Tick = "tick"
	rewritten, data, err := Rewrite(binary, options)
	if err != nil {
		t.Fatal(err)
	}
	return execute(t, rewritten, data, start)
}

func TestMeteringChangesNoResult(t *testing.T) {
	noise := make([]byte, memoryBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for seed := range uint64(60) {
		binary := assemble(randomProgram(rand.New(rand.NewPCG(seed, 0)), 0))
		want, got := execute(t, binary, nil, noise), metered(t, binary, Options{}, noise)
		if want.err != nil || got.err != nil || !bytes.Equal(got.memory, want.memory) {
			t.Fatalf("seed %d: the memories differ (%v, %v)", seed, want.err, got.err)
		}
	}
}

func TestWorkTicksInProportion(t *testing.T) {
	for name, c := range map[string]struct {
		body  code
		turns int
	}{
		"a loop":       {repeat(0, 10*Interval, nil), 10 * Interval},
		"nested loops": {repeat(0, 1000, repeat(1, 199, nil)), 200_000},
		"one copy":     {bulk(opMemoryCopy, 1, 0, memoryBytes-1), memoryBytes >> bytesPerTurnLog2},
		"many fills":   {repeat(0, 1000, bulk(opMemoryFill, 0, 0, 16_000)), 1000 * 16_000 >> bytesPerTurnLog2},
	} {
		due := c.turns / Interval
		if got := metered(t, assemble(c.body), Options{}, nil).ticks; got < due/2 || got > due+1 {
			t.Errorf("%s ticked %d times, want about %d", name, got, due)
		}
		if got := metered(t, assemble(c.body), Options{Unmetered: true}, nil).ticks; got != 0 {
			t.Errorf("%s ticked %d times unmetered", name, got)
		}
	}
}

func TestTrap(t *testing.T) {
	for trap, want := range map[string]uint64{"": 0, "run": 1} {
		out := metered(t, assemble(nil), Options{Trap: trap}, nil)
		if flag := out.module.ExportedGlobal(TrappedGlobal).Get(); flag != want || (out.err != nil) != (want == 1) {
			t.Errorf("Trap %q: got the flag %d and %v", trap, flag, out.err)
		}
	}
}

func TestWhatCannotBeMeteredIsRefused(t *testing.T) {
	for name, body := range map[string]code{"return_call": {0x12, 1}, "table.set": {0x26, 0}, "memory.init": {opPrefix, 8, 0, 0}} {
		if _, _, err := Rewrite(assemble(body), Options{Tick: "tick"}); err == nil {
			t.Error("accepted", name)
		}
	}
}

// Whatever the pass accepts has a charge at each loop header.
func FuzzRewrite(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(assemble(randomProgram(rand.New(rand.NewPCG(seed, 0)), 0)))
	}
	f.Fuzz(func(t *testing.T, binary []byte) {
		rewritten, _, err := Rewrite(binary, Options{Tick: "tick"})
		if err != nil {
			return
		}
		m, err := split(rewritten)
		if err != nil {
			t.Fatal(err)
		}
		var bodies [][]byte
		section := m.open(sectionCode)
		section.each(func() { bodies = append(bodies, section.sized()) })
		for body := range slices.Values(bodies[:len(bodies)-2]) {
			r := &reader{unread: body}
			r.each(func() { r.u32(); r.byte() })
			for r.more() {
				if op, _ := r.instruction(); op == opLoop && r.byte() == opGlobalGet {
					r.u32()
				} else if op == opLoop || r.err != nil {
					t.Fatalf("a loop is not metered (%v)", r.err)
				}
			}
		}
	})
}
