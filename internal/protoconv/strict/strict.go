// Package strict decodes a request whole or not at all. Protobuf's own decoders pass
// over what they do not know, which would let a mistyped floor, or a restriction
// that is newer than this program, go unnoticed.
//
// A few bytes can also stand for a large struct, so the fields are counted before
// any is decoded.
package strict

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"
)

var errTooMany = errors.New("it has more items than the file limit allows")

// validate refuses enum numbers that have no name, and fields that were set aside
// for having the wrong wire type.
func validate(msg protoreflect.Message) (err error) {
	if len(msg.GetUnknown()) > 0 {
		return fmt.Errorf("%s has a field of the wrong type", msg.Descriptor().Name())
	}
	msg.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if field.IsMap() {
			return true // The API's maps hold only numbers and text, so there is nothing in them to check.
		}
		if !field.IsList() {
			err = validateValue(field, value)
			return err == nil
		}
		for i := 0; err == nil && i < value.List().Len(); i++ {
			err = validateValue(field, value.List().Get(i))
		}
		return err == nil
	})
	return err
}

func validateValue(field protoreflect.FieldDescriptor, value protoreflect.Value) error {
	switch {
	case field.Message() != nil:
		return validate(value.Message())
	case field.Enum() != nil && field.Enum().Values().ByNumber(value.Enum()) == nil:
		return fmt.Errorf("%s has the unknown value %d", field.JSONName(), value.Enum())
	}
	return nil
}
