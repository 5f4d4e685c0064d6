// Package meter rewrites a WebAssembly module so that it cannot run for long without
// calling the host, which can then stop it or let other goroutines run.
//
// Every loop header counts down, and bulk memory instructions count by their size.
// Nothing is renumbered: the tick is a function that the module already imports, and
// what metering adds goes at the end of each index space.
package meter

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// TrappedGlobal is the exported global that is 1 once Options.Trap has been called.
const TrappedGlobal = "meter.trapped"

// Options say how to rewrite a module.
type Options struct {
	// Tick names an imported function of type () -> i32. Its result is dropped.
	Tick string
	// Trap, if set, names an exported function that is made to trap when called.
	Trap string
	// Unmetered leaves the code as it is, to measure what metering costs.
	Unmetered bool
}

// A Segment is data that the module would have put into its memory.
type Segment struct {
	Offset uint32
	Data   []byte
}

const (
	sectionCustom    = 0
	sectionType      = 1
	sectionImport    = 2
	sectionFunction  = 3
	sectionGlobal    = 6
	sectionExport    = 7
	sectionCode      = 10
	sectionData      = 11
	sectionDataCount = 12

	kindFunction = 0
	kindGlobal   = 3
)

var header = []byte("\x00asm\x01\x00\x00\x00")

// Rewrite returns the metered module. It takes the data segments out and returns them separately, so
// that instantiating the module writes nothing over a snapshot.
func Rewrite(binary []byte, options Options) (rewritten []byte, data []Segment, err error) {
	m, err := split(binary)
	if err == nil {
		data, err = m.takeData()
	}
	if err == nil {
		err = m.meter(options)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("metering the module: %w", err)
	}
	return m.join(), data, nil
}

// A module is the content of each section, by ID. The data count section is dropped, and the order of
// the other sections is that of their IDs.
type module map[byte][]byte

func split(binary []byte) (module, error) {
	sections, ok := bytes.CutPrefix(binary, header)
	if !ok {
		return nil, errors.New("not a WebAssembly module")
	}
	m := module{}
	r := &reader{unread: sections}
	for r.more() {
		id := r.byte()
		content := r.sized()
		if _, again := m[id]; again || id > sectionDataCount {
			r.failf("unexpected section %d", id)
		}
		if id != sectionCustom && id != sectionDataCount {
			m[id] = content
		}
	}
	return m, r.err
}

func (m module) join() []byte {
	out := code(slices.Clone(header))
	for _, id := range slices.Sorted(maps.Keys(m)) {
		out = out.op(id).sized(m[id])
	}
	return out
}

// open returns a reader for a section. A missing section reads as an empty vector.
func (m module) open(id byte) *reader {
	if m[id] == nil {
		return &reader{unread: []byte{0}}
	}
	return &reader{unread: m[id]}
}

// add appends items to a section, and returns how many it had before.
func (m module) add(id byte, items ...code) uint32 {
	r := m.open(id)
	before := r.u32()
	m[id] = code{}.u32(before + uint32(len(items))).op(r.unread...).op(slices.Concat(items...)...)
	return before
}

// takeData removes the data section, and returns its segments.
func (m module) takeData() (data []Segment, err error) {
	r := m.open(sectionData)
	r.each(func() {
		active := r.u32() == 0
		op := r.byte()
		offset := r.i32()
		end := r.byte()
		if !active || op != opI32Const || end != opEnd {
			r.failf("a data segment has no constant offset")
		}
		data = append(data, Segment{Offset: uint32(offset), Data: r.sized()})
	})
	delete(m, sectionData)
	return data, r.err
}

// imports returns how many functions are imported, and the index of the named one.
func (m module) imports(name string) (count, index uint32, err error) {
	r := m.open(sectionImport)
	found := false
	r.each(func() {
		r.sized() // The module's name.
		if string(r.sized()) == name {
			index = count
			found = true
		}
		if r.byte() != kindFunction {
			r.failf("only functions may be imported")
		}
		r.u32()
		count++
	})
	if !found {
		r.failf("no import is named %q", name)
	}
	return count, index, r.err
}

// exported returns the index of the function that is exported under that name.
func (m module) exported(name string) (index uint32, err error) {
	r := m.open(sectionExport)
	found := false
	r.each(func() {
		export := r.sized()
		kind := r.byte()
		i := r.u32()
		if string(export) == name && kind == kindFunction {
			index = i
			found = true
		}
	})
	if !found {
		r.failf("no exported function is named %q", name)
	}
	return index, r.err
}

// meter adds the two globals and the two bulk functions, and rewrites every function's body.
func (m module) meter(options Options) error {
	imported, tick, err := m.imports(options.Tick)
	if err != nil {
		return err
	}
	var trap uint32
	if options.Trap != "" {
		if trap, err = m.exported(options.Trap); err != nil {
			return err
		}
	}
	mutable := func(initial int32) code { return code{typeI32, 1}.constant(initial).op(opEnd) }
	globals := m.add(sectionGlobal, mutable(Interval), mutable(0))
	m.add(sectionExport, code{}.sized([]byte(TrappedGlobal)).op(kindGlobal).u32(globals+1))
	if options.Unmetered {
		return nil
	}
	bulkType := code{}.u32(m.add(sectionType, code{typeFunc, 3, typeI32, typeI32, typeI32, 0}))
	functions := imported + m.add(sectionFunction, bulkType, bulkType)
	x := indices{
		tick:    tick,
		copy:    functions,
		fill:    functions + 1,
		fuel:    globals,
		trapped: globals + 1,
	}

	var bodies []code
	r := m.open(sectionCode)
	r.each(func() {
		index := imported + uint32(len(bodies))
		body, err := x.body(r.sized(), options.Trap != "" && index == trap)
		if err != nil {
			r.failf("function %d: %w", index, err)
		}
		bodies = append(bodies, code{}.sized(body))
	})
	delete(m, sectionCode)
	m.add(sectionCode, append(bodies, code{}.sized(x.copyBody()), code{}.sized(x.fillBody()))...)
	return r.err
}
