package broker

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"mime/multipart"
	"net/textproto"
	"path"
	"strings"
	"unicode"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
	"github.com/plimsoll-sandbox/plimsoll/record"
)

// This file builds a multipart body from the parts that the code lists. The code never writes the framing, so
// it cannot hide a field from the checks.

const maxPartName = 255

// setMultipart builds the body, and gives the call a digest that does not depend on the random boundary.
func (o *outgoing) setMultipart(req *apicall.Request) *apicall.Error {
	if !o.route.Multipart {
		return apicall.Fail(apicall.CodeRoute, "%s %s does not take files: its grant would need multipart: true", o.route.Method, o.route.Path)
	}
	var framing, summary bytes.Buffer
	writer := multipart.NewWriter(&framing)
	takeFraming := func() {
		o.body.addBytes(bytes.Clone(framing.Bytes()))
		framing.Reset()
	}
	inline := req.Body
	for _, part := range req.Parts {
		if part.Size < 0 || part.Size > int64(len(inline)) || part.File != 0 && (part.Size != 0 || part.Filename == "") {
			return apicall.Fail(apicall.CodeRequest, "a part has either a size within the body, or a file and a filename")
		}
		content := inline[:part.Size]
		inline = inline[part.Size:]
		header, failure := partHeader(part)
		failure = cmp.Or(failure, o.grant.bound.params.checkPart(part, content))
		if failure != nil {
			return failure
		}
		_, _ = writer.CreatePart(header) // A buffer takes every write.
		takeFraming()
		sum, failure := o.addContent(part, content)
		if failure != nil {
			return failure
		}
		fmt.Fprintf(&summary, "%s\n%s\n%s\n%s\n", part.Name, part.Filename, header.Get("Content-Type"), sum)
	}
	if len(inline) > 0 {
		return apicall.Fail(apicall.CodeRequest, "the body is longer than its parts")
	}
	_ = writer.Close()
	takeFraming()
	o.header.Set("Content-Type", writer.FormDataContentType())
	o.call.RequestSHA256 = apicall.Digest(o.call.Method, req.Path, summary.Bytes())
	return nil
}

// addContent adds a part's content to the body, and returns its hash.
func (o *outgoing) addContent(part apicall.Part, inline []byte) (sha256 string, _ *apicall.Error) {
	if part.File == 0 {
		o.body.addBytes(inline)
		return record.Hash(inline), nil
	}
	file, failure := o.grant.run.spool.find(part.File)
	if failure != nil {
		return "", failure
	}
	content, sum := file.content()
	o.body.addFile(content)
	return sum, nil
}

// partHeader checks a part's name, filename and type. Servers disagree about escapes in these, so what would
// need one is refused.
func partHeader(part apicall.Part) (textproto.MIMEHeader, *apicall.Error) {
	unsafe := func(text, marks string) bool {
		return len(text) > maxPartName || strings.ContainsAny(text, marks) || strings.ContainsFunc(text, unicode.IsControl)
	}
	// The field _charset_ would have the others read in another way than they were checked.
	if part.Name == "" || unsafe(part.Name, `"\;%=`) || isOverride(part.Name) || strings.EqualFold(part.Name, "_charset_") {
		return nil, apicall.Fail(apicall.CodeRequest, "%.64q cannot be the name of a field", part.Name)
	}
	if unsafe(part.Filename, `"\;/`) || part.Filename == "." || part.Filename == ".." {
		return nil, apicall.Fail(apicall.CodeRequest, `%.64q cannot be a filename: give one without / \ ; or "`, part.Filename)
	}
	header := textproto.MIMEHeader{}
	contentType := part.Type
	if part.Filename == "" {
		header.Set("Content-Disposition", `form-data; name="`+part.Name+`"`)
	} else {
		header.Set("Content-Disposition", multipart.FileContentDisposition(part.Name, part.Filename))
		contentType = cmp.Or(contentType, mime.TypeByExtension(path.Ext(part.Filename)), "application/octet-stream")
	}
	if contentType == "" {
		return header, nil
	}
	kind, _, err := mime.ParseMediaType(contentType)
	if err != nil || strings.Contains(kind, "multipart") || strings.Contains(kind, "form-urlencoded") {
		return nil, apicall.Fail(apicall.CodeRequest, "%.100q cannot be the type of a part", contentType)
	}
	header.Set("Content-Type", kind)
	return header, nil
}

// checkPart holds a part to the bound parameters. What is inside an uploaded file is not looked at.
func (b boundParams) checkPart(part apicall.Part, content []byte) *apicall.Error {
	switch {
	case len(b) == 0:
		return nil
	case part.Filename != "":
		return b.checkField(part.Name, "")
	}
	return cmp.Or(b.checkField(part.Name, string(content)), b.checkBody(content, false, false))
}
