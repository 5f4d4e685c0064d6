package mcptool

import (
	"cmp"
	"strings"
)

// withoutFences removes every Markdown fence that surrounds the whole source, as models often add one.
// The language is that of the outermost tag that names one, or empty if none does.
func withoutFences(code string) (_, language string) {
	for {
		inner, tag, fenced := cutFence(code)
		if !fenced {
			return code, language
		}
		code = inner
		language = cmp.Or(language, languageOfTag(tag))
	}
}

// cutFence removes one fence, if the first and last lines are one. The tag is what follows the opening
// fence, such as "python". A fence further in is part of the source.
func cutFence(code string) (inner, tag string, fenced bool) {
	opening, body, multiline := strings.Cut(strings.TrimSpace(code), "\n")
	if !multiline {
		return "", "", false
	}
	mark := opening[:1]
	if mark != "`" && mark != "~" {
		return "", "", false
	}
	tag = strings.TrimLeft(opening, mark)
	fence := strings.TrimSuffix(opening, tag)
	lastBreak := strings.LastIndexByte(body, '\n')
	closing := strings.TrimSpace(body[lastBreak+1:])

	opens := len(fence) >= 3 && !strings.HasPrefix(tag, "~") && !strings.Contains(tag, "`")
	closes := strings.HasPrefix(closing, fence) && strings.Trim(closing, mark) == ""
	if !opens || !closes {
		return "", "", false
	}
	return body[:max(lastBreak, 0)], tag, true
}

// languageOfTag returns the name of the tool's language that a tag stands for, or "" if there is none.
func languageOfTag(tag string) string {
	switch strings.ToLower(strings.TrimSpace(tag)) {
	case "py", "python", "python3":
		return "python"
	case "ts", "typescript":
		return "typescript"
	case "js", "javascript":
		return "javascript"
	case "sh", "bash", shell:
		return shell
	}
	return ""
}
