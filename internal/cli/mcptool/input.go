package mcptool

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

type input struct {
	Code *string `json:"code"`
	// Some models send null for a property that they mean to leave out.
	Language *string `json:"language"`
	Files    []struct {
		Path   string  `json:"path"`
		Text   *string `json:"text"`
		Base64 *[]byte `json:"base64"`
	} `json:"files"`
}

func inputSchema(languages []string) schema {
	return closed(object(schema{
		"code":     field("string", "The source to run."),
		"language": schema{"type": "string", "enum": languages, "description": "Default: javascript."},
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

func parseInput(arguments json.RawMessage) (req sandbox.Request, _ error) {
	var in input
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&in); err != nil && len(arguments) > 0 {
		return req, sandbox.Refuse(sandbox.ReasonRequest, "the arguments do not fit the tool's schema: %s", clip(strings.TrimPrefix(err.Error(), "json: "), 200))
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

// withoutFences removes the Markdown fences that are around the whole source. The language is that
// of the first tag that names one, or zero.
func withoutFences(code string) (_ string, language sandbox.Language) {
	for {
		opening, rest, multiline := strings.Cut(strings.TrimSpace(code), "\n")
		if !multiline || opening[0] != '`' && opening[0] != '~' {
			return code, language
		}
		tag := strings.TrimLeft(opening, opening[:1])
		fence := strings.TrimSuffix(opening, tag)
		end := strings.LastIndexByte(rest, '\n')
		closing := strings.TrimSpace(rest[end+1:])
		if len(fence) < 3 || strings.HasPrefix(tag, "~") || strings.Contains(tag, "`") ||
			!strings.HasPrefix(closing, fence) || strings.Trim(closing, fence[:1]) != "" {
			return code, language
		}
		code, language = rest[:max(end, 0)], cmp.Or(language, languageOfTag(tag))
	}
}

func languageOfTag(tag string) sandbox.Language {
	switch strings.ToLower(strings.TrimSpace(tag)) {
	case "py", "python", "python3":
		return sandbox.LanguagePython
	case "ts", "typescript":
		return sandbox.LanguageTypeScript
	case "js", "javascript":
		return sandbox.LanguageJavaScript
	}
	return 0
}
