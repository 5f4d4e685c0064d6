package quickjs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"unsafe"
)

// A Value is a JavaScript value as the engine holds it, NaN-boxed: either the high half is a tag, or
// the whole is a float. The caller must [VM.Free] a Value that a method of VM returns.
type Value uint64

const (
	// These are QuickJS's tags. The negative ones mark values that are reference-counted.
	tagString    = -7
	tagRope      = -6
	tagObject    = -1
	tagInt       = 0
	tagBool      = 1
	tagUndefined = 3
	tagException = 6
	tagFloat     = 8
	tagFirst     = -9

	// floatOffset is what the engine subtracts from a float's bits to keep them clear of the tags.
	floatOffset = (0x7ff80000 - tagFirst + 1) << 32
)

// Undefined is JavaScript's undefined.
const Undefined = Value(tagUndefined << 32)

func (v Value) tag() int32 { return int32(v >> 32) }

// IsException reports whether the step that returned v threw. [VM.Exception] has what it threw.
func (v Value) IsException() bool { return v.tag() == tagException }

// Number returns v if it is a number or a boolean, and otherwise NaN.
func (v Value) Number() float64 {
	tag := v.tag()
	switch {
	case tag == tagInt || tag == tagBool:
		return float64(int32(v))
	case tag < tagFirst || tag >= tagFloat:
		return math.Float64frombits(uint64(v) + floatOffset)
	}
	return math.NaN()
}

// number encodes f as the engine would: as an integer if it is one, and with only one form of NaN.
func number(f float64) Value {
	if i := int32(f); float64(i) == f && (i != 0 || !math.Signbit(f)) {
		return Value(uint32(i))
	}
	bits := math.Float64bits(f)
	if math.IsNaN(f) {
		bits = 0x7ff8 << 48
	}
	return Value(bits - floatOffset)
}

// Free gives up a reference.
func (vm *VM) Free(v Value) {
	if tag := v.tag(); tag >= tagFirst && tag < 0 {
		vm.call(jsFreeValue, vm.context(), uint64(v))
	}
}

// Exception takes what the last step threw.
func (vm *VM) Exception() Value { return Value(vm.call(jsGetException, vm.context())) }

// NewValue converts nil, a bool, an int, a float64, a string, a []byte (to a
// Uint8Array) or a Value. Anything else goes by way of JSON.
func (vm *VM) NewValue(from any) (v Value) {
	switch from := from.(type) {
	case nil:
		return Undefined
	case Value:
		return from
	case bool:
		if from {
			return tagBool<<32 | 1
		}
		return tagBool << 32
	case int:
		return number(float64(from))
	case float64:
		return number(from)
	case string:
		lend(vm, from, func(at uint32) {
			v = Value(vm.call(jsNewString, vm.context(), uint64(at), uint64(len(from))))
		})
	case []byte:
		lend(vm, from, func(at uint32) {
			v = Value(vm.call(jsNewUint8Array, vm.context(), uint64(at), uint64(len(from))))
		})
	default:
		text, err := json.Marshal(from)
		if err != nil {
			vm.Stop(fmt.Errorf("passing a %T to the engine: %w", from, err))
		}
		lend(vm, text, func(at uint32) {
			// The zero byte that ends the text also serves as an empty file name.
			emptyName := uint64(at) + uint64(len(text))
			v = Value(vm.call(jsParseJSON, vm.context(), uint64(at), uint64(len(text)), emptyName))
		})
	}
	return v
}

// NewString makes a JavaScript string from valid UTF-8, without first copying it to a Go string.
func (vm *VM) NewString(text []byte) Value {
	return vm.NewValue(unsafe.String(unsafe.SliceData(text), len(text)))
}

// View lends the bytes of a Uint8Array, or of a string as UTF-8, until use returns.
// use must not run the engine. Any other value has no bytes, and no code of the
// guest's is run to convert it.
func (vm *VM) View(v Value, use func([]byte)) {
	lengthAt := vm.roots.Scratch
	switch v.tag() {
	case tagString, tagRope:
		start := uint32(vm.call(jsToCString, vm.context(), uint64(lengthAt), uint64(v), 0))
		if start == 0 {
			vm.Stop(ErrOutOfMemory)
		}
		use(replaceSurrogates(vm.bytes(start, vm.uint32At(lengthAt))))
		vm.call(jsFreeCString, vm.context(), uint64(start))
	case tagObject:
		if start := uint32(vm.call(jsGetUint8Array, vm.context(), uint64(lengthAt), uint64(v))); start != 0 {
			use(vm.bytes(start, vm.uint32At(lengthAt)))
			return
		}
		vm.Free(vm.Exception()) // The object is not a Uint8Array.
		fallthrough
	default:
		use(nil)
	}
}

// Text returns a copy of what [VM.View] lends.
func (vm *VM) Text(v Value) (text string) {
	vm.View(v, func(b []byte) {
		vm.beforeCopy(len(b))
		text = string(b)
	})
	return text
}

// replaceSurrogates turns each lone surrogate into U+FFFD, as Node does. It can work in place, because
// both take three bytes, and the engine hands over a copy of any string that is not ASCII.
func replaceSurrogates(text []byte) []byte {
	for unread := text; ; unread = unread[3:] {
		i := bytes.IndexByte(unread, 0xed)
		if i < 0 || i+3 > len(unread) {
			return text
		}
		unread = unread[i:]
		if unread[1] >= 0xa0 {
			copy(unread, "\uFFFD")
		}
	}
}
