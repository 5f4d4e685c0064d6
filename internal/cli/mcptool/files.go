package mcptool

import (
	"bytes"
	"context"
	"errors"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// filePrefix starts the URI under which a file of the work directory is an MCP resource. It is not
// file://, because a client might look for such a file on its own disk.
const filePrefix = "plimsoll://files/"

func fileTemplate() *mcp.ResourceTemplate {
	return &mcp.ResourceTemplate{
		Name:        "file",
		URITemplate: filePrefix + "{+path}",
		Description: "A file in the work directory of this conversation's sandbox.",
	}
}

// listFiles lists the work directory. A conversation that has no session has no files.
func (s *Server) listFiles(ctx context.Context, req mcp.Request) ([]*mcp.Resource, error) {
	c, err := s.conversation(req)
	if err != nil {
		return nil, err
	}
	resources := []*mcp.Resource{}
	err = c.withSession(ctx, func(ctx context.Context, from session) error {
		files, err := from.ListFiles(ctx)
		for _, file := range files {
			uri := filePrefix + (&url.URL{Path: file.Path}).EscapedPath()
			resources = append(resources, &mcp.Resource{Name: file.Path, URI: uri, Size: file.Size})
		}
		return err
	})
	if err != nil && !errors.Is(err, sandbox.ErrSessionNotFound) {
		return nil, errors.New(s.problem(err))
	}
	return resources, nil
}

func (s *Server) readFile(ctx context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	uri := req.Params.URI
	path, err := url.PathUnescape(strings.TrimPrefix(uri, filePrefix))
	if err != nil {
		return nil, mcp.ResourceNotFoundError(uri)
	}
	c, err := s.conversation(req)
	if err != nil {
		return nil, err
	}
	var content []byte
	err = c.withSession(ctx, func(ctx context.Context, from session) (err error) {
		content, err = from.ReadFile(ctx, path)
		return err
	})
	switch {
	case errors.Is(err, sandbox.ErrSessionNotFound) || errors.Is(err, sandbox.ErrFileNotFound):
		return nil, mcp.ResourceNotFoundError(uri)
	case err != nil:
		return nil, errors.New(s.problem(err))
	}
	// The untrusted code chose the file's name. A type taken from it could make a client render HTML.
	// An empty file is a blob, because the SDK would leave out an empty text.
	file := &mcp.ResourceContents{URI: uri, MIMEType: "application/octet-stream", Blob: append([]byte{}, content...)}
	isText := len(content) > 0 && utf8.Valid(content) && bytes.IndexByte(content, 0) < 0
	if isText {
		file = &mcp.ResourceContents{URI: uri, MIMEType: "text/plain", Text: string(content)}
	}
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{file}}, nil
}
