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

// filePrefix is not file://, which a client might look for on its own disk.
const filePrefix = "plimsoll://files/"

func fileTemplate() *mcp.ResourceTemplate {
	return &mcp.ResourceTemplate{Name: "file", URITemplate: filePrefix + "{+path}", Description: "A file in the work directory of this conversation's sandbox."}
}

func (s *Server) listFiles(ctx context.Context, req mcp.Request) ([]*mcp.Resource, error) {
	c, err := s.conversation(req)
	if err != nil {
		return nil, err
	}
	resources := []*mcp.Resource{}
	err = c.look(ctx, func(ctx context.Context, from session) error {
		files, err := from.ListFiles(ctx)
		for _, file := range files {
			resources = append(resources, &mcp.Resource{Name: file.Path, URI: filePrefix + (&url.URL{Path: file.Path}).EscapedPath(), Size: file.Size})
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
	err = c.look(ctx, func(ctx context.Context, from session) (err error) {
		content, err = from.ReadFile(ctx, path)
		return err
	})
	switch {
	case errors.Is(err, sandbox.ErrSessionNotFound) || errors.Is(err, sandbox.ErrFileNotFound):
		return nil, mcp.ResourceNotFoundError(uri)
	case err != nil:
		return nil, errors.New(s.problem(err))
	}
	// The type never comes from the name, which the code chose, so that no client renders a file.
	// An empty file is a blob, because the SDK would leave out an empty text.
	file := &mcp.ResourceContents{URI: uri, MIMEType: "application/octet-stream", Blob: append([]byte{}, content...)}
	if len(content) > 0 && utf8.Valid(content) && bytes.IndexByte(content, 0) < 0 {
		file = &mcp.ResourceContents{URI: uri, MIMEType: "text/plain", Text: string(content)}
	}
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{file}}, nil
}
