package mcptool

// A schema is a JSON Schema.
type schema = map[string]any

func object(properties schema, required ...string) schema {
	return schema{"type": "object", "properties": properties, "required": required}
}

// closed makes an object's schema forbid properties that it does not list.
func closed(object schema) schema {
	object["additionalProperties"] = false
	return object
}

func field(kind, description string) schema { return schema{"type": kind, "description": description} }
