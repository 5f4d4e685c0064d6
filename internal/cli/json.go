package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"unicode"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// apiJSON makes encoding/json write a protobuf message in the API's own JSON form.
type apiJSON struct{ proto.Message }

func (m apiJSON) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(m.Message)
}

// printJSON prints a value as indented JSON. Indenting also evens out protojson's spacing, which that package
// varies on purpose.
func printJSON(value any) error {
	indented, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout)
	for _, r := range string(indented) + "\n" {
		// JSON lets DEL and the C1 controls through, and a terminal obeys some of them.
		if r > ' ' && unicode.IsControl(r) {
			fmt.Fprintf(out, `\u%04x`, r)
		} else {
			_, _ = out.WriteRune(r) // Flush reports it.
		}
	}
	return out.Flush()
}
