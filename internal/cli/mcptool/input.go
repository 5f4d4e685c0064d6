package mcptool

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// input is the arguments of a call of the tool. The pointers tell an absent property from an empty one.
type input struct {
	Code *string `json:"code"`
	// Language may be null, which some models send for a property that they mean to leave out.
	Language *string `json:"language"`
	Files    []struct {
		Path   string  `json:"path"`
		Text   *string `json:"text"`
		Base64 *[]byte `json:"base64"`
	} `json:"files"`
}

func inputSchema(languages []string) schema {
	return closed(object(schema{
		"code":     field("string", say("inputCode")),
		"language": schema{"type": "string", "enum": languages, "description": say("inputLanguage")},
		"files": schema{
			"type":        "array",
			"description": "Files to write into the work directory first. Each has either text or base64.",
			"items": closed(object(schema{
				"path":   field("string", "Relative, with / between folders."),
				"text":   field("string", "The content, if it is text."),
				"base64": field("string", "The content, if it is not."),
			}, "path")),
		},
	}, "code"))
}

// parseInput makes a request from a call's arguments. It refuses unknown properties, so that a model
// which tries to set a floor or a grant learns that it cannot.
func parseInput(arguments json.RawMessage) (req sandbox.Request, _ error) {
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
	req.Code, req.Language = withoutFences(*in.Code)
	req.Language = cmp.Or(req.Language, sandbox.LanguageJavaScript)
	if in.Language != nil {
		known := generalGuide().languages
		if !slices.Contains(known, *in.Language) {
			return req, sandbox.Refuse(sandbox.ReasonRequest, "language must be one of %s", strings.Join(known, ", "))
		}
		req.Language = languageOfTag(*in.Language)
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
