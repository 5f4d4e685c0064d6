package mcptool

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// input is the arguments of a call of the tool. The pointers tell an absent property from an empty one.
type input struct {
	Code *string `json:"code"`
	// Language may be null, which some models send for a property that they mean to leave out.
	Language *string `json:"language"`
	Restart  *bool   `json:"restart"`
	Files    []struct {
		Path   string  `json:"path"`
		Text   *string `json:"text"`
		Base64 *[]byte `json:"base64"`
	} `json:"files"`
}

// shell is the language of commands, which run as a project's step.
const shell = "shell"

// A toolCall is what a model asked for.
type toolCall struct {
	sandbox.Request
	// source is the code as the model gave it, without its fences.
	source string
	// defaulted is true if the model named no language.
	defaulted bool
}

func inputSchema(g guide, defaultLanguage sandbox.Language) schema {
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
	return closed(object(properties, "code"))
}

// parseInput makes a request from a call's arguments. It refuses unknown properties, so that a model
// which tries to set a floor or a grant learns that it cannot.
func parseInput(arguments json.RawMessage, defaultLanguage sandbox.Language) (req toolCall, _ error) {
	var in input
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&in); err != nil && len(arguments) > 0 {
		problem := clip(strings.TrimPrefix(err.Error(), "json: "), 200)
		return req, sandbox.Refuse(sandbox.ReasonRequest, "the arguments do not fit the tool's schema: %s", problem)
	}
	if in.Code == nil {
		return req, sandbox.Refuse(sandbox.ReasonRequest, "code must be a string")
	}
	var language string
	req.source, language = withoutFences(*in.Code)
	if in.Language != nil {
		language = languageOfTag(*in.Language)
		if language == "" {
			return req, sandbox.Refuse(sandbox.ReasonRequest, "language must be one of %s", strings.Join(generalGuide().languages, ", "))
		}
	}
	req.defaulted = language == ""
	req.Restart = in.Restart != nil && *in.Restart
	switch {
	case language != shell:
		req.Code = req.source
		req.Language, _ = sandbox.ParseLanguage(cmp.Or(language, defaultLanguage.String())) // Both are names of ours.
	case req.Restart:
		return req, sandbox.Refuse(sandbox.ReasonRequest, "%s", say("restartNeedsInterpreter"))
	default:
		req.Project = &sandbox.Project{Steps: []string{bashStep(req.source)}}
	}
	for _, file := range in.Files {
		switch {
		case (file.Text == nil) == (file.Base64 == nil):
			return req, sandbox.Refuse(sandbox.ReasonRequest, "the file %.200q needs either text or base64", file.Path)
		case file.Text != nil:
			req.Files = append(req.Files, sandbox.File{Path: file.Path, Content: []byte(*file.Text)})
		default:
			req.Files = append(req.Files, sandbox.File{Path: file.Path, Content: *file.Base64})
		}
	}
	return req, nil
}

// bashStep returns a project's step that gives commands to bash. A step is run by sh, and models write for bash.
func bashStep(commands string) string {
	return "exec bash -c '" + strings.ReplaceAll(commands, "'", `'\''`) + "'"
}
