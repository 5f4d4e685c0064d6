package strict

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Binary decodes protobuf's binary form, and fails if data has more than maxFields fields in all.
func Binary(data []byte, msg proto.Message, maxFields int) error {
	if err := scan(data, msg.ProtoReflect().Descriptor(), &maxFields); err != nil {
		return err
	}
	if err := proto.Unmarshal(data, msg); err != nil {
		return err
	}
	return validate(msg.ProtoReflect())
}

// scan counts the fields of a message and of those inside it against left, without allocating for them. It
// refuses an unknown field, and a second member of a oneof, which decoding would silently prefer to the
// first.
func scan(data []byte, message protoreflect.MessageDescriptor, left *int) error {
	var chosen protoreflect.FieldDescriptor
	for len(data) > 0 {
		*left--
		if *left < 0 {
			return errTooMany
		}
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			return protowire.ParseError(length)
		}
		field := message.Fields().ByNumber(number)
		if field == nil {
			return fmt.Errorf("%s has no field number %d", message.Name(), number)
		}
		if oneof := field.ContainingOneof(); oneof != nil {
			if chosen != nil && chosen != field && chosen.ContainingOneof() == oneof {
				return fmt.Errorf("%s has both %s and %s", message.Name(), chosen.JSONName(), field.JSONName())
			}
			chosen = field
		}
		if field.Message() != nil && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(data)
			inner, _ := protowire.ConsumeBytes(data[tag:])
			if err := scan(inner, field.Message(), left); err != nil {
				return err
			}
		}
		data = data[length:]
	}
	return nil
}
