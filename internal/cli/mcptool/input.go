package mcptool

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// shell is the language of commands, which run as a project's step.
const shell = "shell"

// A toolCall is what a model asked for, and how its client can be reached.
type toolCall struct {
	sandbox.Request
	// source is the code as the model gave it, without its fences.
	source string
	// defaulted is true if the model named no language.
	defaulted bool
	// handle is the argument "sandbox", and target is the sandbox that the call is really for.
	handle  string
	target  target
	arrived time.Time
	// retry is set if the call has answers for a cell that is paused.
	retry *retry
	// elicit is set if the user can be asked during the call.
	elicit elicitor
}

func inputSchema(g guide, defaultLanguage sandbox.Language, handles bool) schema {
	properties := schema{
		"code":     field("string", say("inputCode")),
		"language": schema{"type": "string", "enum": g.languages, "description": say("inputLanguage", "language", defaultLanguage)},
		"files": schema{
			"type":        "array",
			"description": "Files to write into the work directory first. Each has either text or base64.",
			"items": closed(object(schema{
				"path":   field("string", "Relative, with / between folders."),
				"text":   field("string", "The content, if it is text."),
				"base64": field("string", "The content, if it is not."),
			}, "path")),
		},
	}
	if g.restart {
		properties["restart"] = field("boolean", say("inputRestart"))
	}
	// It is not required, because some clients check a call against the schema, and older programs leave it out.
	if handles {
		properties["sandbox"] = field("string", say("mcpInputSandbox"))
	}
	return closed(object(properties, "code"))
}

// parseInput makes a call from its arguments. It refuses unknown properties, so that a model which tries to set a
// floor or a grant learns that it cannot. Any error is a refusal.
func parseInput(raw json.RawMessage, defaultLanguage sandbox.Language, offered func() []string) (*toolCall, error) {
	args := readObject("the arguments", raw, "code", "language", "restart", "files", "sandbox")
	code, hasCode := args.text("code")
	named := args.word("language")
	call := &toolCall{handle: args.word("sandbox")}
	call.Restart = args.flag("restart")
	for _, item := range args.list("files") {
		file, err := parseFile(item)
		if err != nil {
			return nil, err
		}
		call.Files = append(call.Files, file)
	}
	if args.err != nil {
		return nil, args.err
	}
	if !hasCode {
		return nil, badArguments("code must be a string")
	}

	var language string
	call.source, language = withoutFences(code)
	if named != "" {
		language = languageOfTag(named)
		if language == "" {
			return nil, badArguments("language must be one of %s", strings.Join(offered(), ", "))
		}
	}
	call.defaulted = language == ""
	switch {
	case language != shell:
		call.Code = call.source
		call.Language, _ = sandbox.ParseLanguage(cmp.Or(language, defaultLanguage.String())) // Both are names of ours.
	case call.Restart:
		return nil, badArguments("%s", say("restartNeedsInterpreter"))
	default:
		call.Project = &sandbox.Project{Steps: []string{bashStep(call.source)}}
	}
	return call, nil
}

func parseFile(raw json.RawMessage) (sandbox.File, error) {
	args := readObject("each of files", raw, "path", "text", "base64")
	path, _ := args.text("path")
	text, hasText := args.text("text")
	encoded, hasBase64 := args.text("base64")
	if args.err != nil {
		return sandbox.File{}, args.err
	}
	// Some models fill every property, and give the one that they do not mean as an empty string.
	if (!hasText && !hasBase64) || (text != "" && encoded != "") {
		return sandbox.File{}, badArguments("the file %.200q needs either text or base64", path)
	}
	if encoded == "" {
		return sandbox.File{Path: path, Content: []byte(text)}, nil
	}
	content, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil {
		return sandbox.File{}, badArguments("the base64 of the file %.200q is not valid", path)
	}
	return sandbox.File{Path: path, Content: content}, nil
}

// bashStep returns a project's step that gives commands to bash. A step is run by sh, and models write for bash.
func bashStep(commands string) string {
	return "exec bash -c '" + strings.ReplaceAll(commands, "'", `'\''`) + "'"
}
