package mcptool

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
)

// wordingJSON has the sentences that a model is told, by name, with placeholders such as {{count}}.
// The TypeScript tool uses them too, so run `make generate` after an edit. A name that starts with
// "mcp" is for this tool alone, and one that starts with "sdk" is for the TypeScript tool alone.
//
//go:embed wording.json
var wordingJSON []byte

// wording is parsed at first use, so that the other plimsoll commands do not pay for it at start-up.
var wording = sync.OnceValue(func() map[string]string {
	var sentences map[string]string
	if err := json.Unmarshal(wordingJSON, &sentences); err != nil {
		panic("wording.json: " + err.Error())
	}
	return sentences
})

// say returns a sentence of wording.json. The pairs are each placeholder's name and its value, as in
// say("andMore", "count", 3). A value that looks like a placeholder is left as it is.
//
// The names must be string literals, because a test checks each call against the file.
func say(name string, pairs ...any) string {
	sentence := wording()[name]
	if len(pairs) == 0 {
		return sentence
	}
	var replacements []string
	for i := 0; i < len(pairs); i += 2 {
		replacements = append(replacements, fmt.Sprintf("{{%s}}", pairs[i]), fmt.Sprint(pairs[i+1]))
	}
	return strings.NewReplacer(replacements...).Replace(sentence)
}
