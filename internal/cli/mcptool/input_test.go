package mcptool

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func parse(arguments string) (*toolCall, error) {
	offered := func() []string { return []string{"javascript", "typescript"} }
	return parseInput(json.RawMessage(arguments), sandbox.LanguageJavaScript, offered)
}

// sameAsClean has arguments that all mean the same as the first.
var sameAsClean = []string{
	`{"code": "1", "restart": true, "files": [{"path": "a", "text": "hi"}]}`,
	`{"code": "1", "restart": "true", "files": "[{\"path\": \"a\", \"text\": \"hi\"}]"}`,
	`{"code": "1", "restart": "True", "files": {"path": "a", "text": "hi"}, "language": "", "sandbox": ""}`,
	`{"code": "1", "restart": true, "files": "{\"path\": \"a\", \"text\": \"hi\"}", "language": " JavaScript "}`,
	`{"code": "1", "restart": true, "files": ["{\"path\": \"a\", \"text\": \"hi\"}"], "language": null, "sandbox": "null"}`,
	`{"code": "1", "restart": true, "files": [{"path": "a", "text": "hi", "base64": ""}]}`,
	`{"code": "1", "restart": true, "files": [{"path": "a", "text": "", "base64": "aGk="}]}`,
	`{"code": "1", "restart": true, "files": [{"path": "a", "text": null, "base64": "aG\nk"}]}`,
	`"{\"code\": \"1\", \"restart\": true, \"files\": [{\"path\": \"a\", \"text\": \"hi\"}]}"`,
}

func TestArgumentsAreTakenAsClientsSendThem(t *testing.T) {
	want := sandbox.Request{Language: sandbox.LanguageJavaScript, Code: "1", Restart: true, Files: []sandbox.File{{Path: "a", Content: []byte("hi")}}}
	for _, arguments := range sameAsClean {
		got, err := parse(arguments)
		if err != nil || got.handle != "" || !cmp.Equal(got.Request, want) {
			t.Errorf("%s: got %+v, %v", arguments, got, err)
		}
	}
	for _, empty := range []string{`""`, `null`, `"null"`, `"None"`, `" "`} {
		got, err := parse(strings.ReplaceAll(`{"code": "1", "restart": _, "files": _, "language": _, "sandbox": _}`, "_", empty))
		if err != nil || got.Restart || got.Files != nil || got.handle != "" || !got.defaulted {
			t.Errorf("%s: got %+v, %v", empty, got, err)
		}
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	for arguments, want := range map[string]string{
		``:                                   "code must be a string",
		`[]`:                                 "the arguments must be an object, with the properties code, language, restart, files, sandbox",
		`{"code": 1}`:                        "code must be a string",
		`{"code": "", "grants": []}`:         `there is no property "grants": the arguments may have code, language, restart, files, sandbox`,
		`{"code": "", "language": "cobol"}`:  "language must be one of javascript, typescript",
		`{"code": "", "restart": "perhaps"}`: "restart must be true or false",
		`{"code": "", "sandbox": 7}`:         "sandbox must be a string",
		`{"code": "", "files": "a.csv"}`:     "each of files must be an object, with the properties path, text, base64",
		`{"code": "", "files": [{"path": "a", "content": ""}]}`:                 `there is no property "content": each of files may have path, text, base64`,
		`{"code": "", "files": [{"path": "a"}]}`:                                `the file "a" needs either text or base64`,
		`{"code": "", "files": [{"path": "a", "text": "x", "base64": "eA=="}]}`: `the file "a" needs either text or base64`,
		`{"code": "", "files": [{"path": "a", "base64": "?"}]}`:                 `the base64 of the file "a" is not valid`,
	} {
		if _, err := parse(arguments); err == nil || err.Error() != "nothing ran (request): "+want {
			t.Errorf("%s: got %v", arguments, err)
		}
	}
}

func FuzzParseInput(f *testing.F) {
	for _, arguments := range sameAsClean {
		f.Add(arguments)
	}
	f.Fuzz(func(t *testing.T, arguments string) {
		call, err := parse(arguments)
		if _, refused := sandbox.NotDispatchedReason(err); (call == nil) != refused {
			t.Errorf("got %+v, %v", call, err)
		}
	})
}
