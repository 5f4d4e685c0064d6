// Package yamlfile reads the YAML files that operators edit.
package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	unknownField = regexp.MustCompile(`field (\S+) not found in type \S+`)
	wrongType    = regexp.MustCompile("cannot unmarshal !!(\\w+)( `.*`)? into \\S+")
)

// Decode reads one document into target. An unknown or repeated key is an error, and
// errors name their line. An empty file leaves target as it is.
func Decode(content []byte, target any) error {
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	err := decoder.Decode(target)
	if err == nil {
		var extra any
		if err = decoder.Decode(&extra); err == nil && extra != nil {
			return errors.New("it has more than one YAML document")
		}
	}
	if err == nil || errors.Is(err, io.EOF) {
		return nil
	}
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if problems, ok := errors.AsType[*yaml.TypeError](err); ok {
		message = strings.Join(problems.Errors, "; ")
	}
	message = strings.Replace(message, "found character that cannot start any token", "YAML allows no tab in an indent, and no `, @ or % at the start of a value", 1)
	// The library's messages name Go types, which mean nothing to an operator, and quote a misplaced value,
	// which may be a secret.
	message = unknownField.ReplaceAllString(message, `unknown key "$1"`)
	return errors.New(wrongType.ReplaceAllString(message, "a $1 does not belong here"))
}
