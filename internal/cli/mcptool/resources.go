package mcptool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/picture"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file offers a sandbox's files and displays as MCP resources. A URI that has a handle works over any
// connection. One that has none is of the conversation that the request is named for, or of its connection's.

const (
	// scheme is not file://, because a client might look for such a file on its own disk.
	scheme        = "plimsoll://"
	handlePrefix  = "sandboxes/"
	filePrefix    = "files/"
	displayFormat = "displays/%d/%d"
	// linksVersion is the first revision of MCP whose results can have links.
	linksVersion = "2025-06-18"
)

func resourceTemplates() []*mcp.ResourceTemplate {
	const file, display = "files/{+path}", "displays/{sequence}/{index}"
	const withHandle = scheme + handlePrefix + "{handle}/"
	return []*mcp.ResourceTemplate{
		{Name: "file", URITemplate: scheme + file, Description: "A file in the work directory of this conversation's sandbox."},
		{Name: "display", URITemplate: scheme + display, Description: "What a call of this conversation displayed."},
		{Name: "sandbox-file", URITemplate: withHandle + file, Description: "A file in the work directory of a sandbox."},
		{Name: "sandbox-display", URITemplate: withHandle + display, Description: "What a call in a sandbox displayed."},
	}
}

func resourceURI(handle, path string) string {
	if handle == "" {
		return scheme + path
	}
	return scheme + handlePrefix + handle + "/" + path
}

func fileURI(handle, path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i] = url.PathEscape(segment)
	}
	return resourceURI(handle, filePrefix+strings.Join(segments, "/"))
}

// displayPlaces returns the path of each of a cell's displays among the resources.
func displayPlaces(cell client.Cell) (paths []string) {
	for _, res := range cell {
		for index := range res.Displays {
			paths = append(paths, fmt.Sprintf(displayFormat, res.Record.Sequence, index))
		}
	}
	return paths
}

// withResources calls read with the session that a request's resources are in. handle is that of the URI, if it
// has one. If there is no such session, the error is [sandbox.ErrSessionNotFound].
func (s *Server) withResources(ctx context.Context, req mcp.Request, handle string, read func(session) error) error {
	t, err := s.namedTarget(req)
	if err != nil {
		return err
	}
	connection := s.connectionOf(req)
	switch {
	case handle != "" && s.usesHandles(req):
		t = byHandle(s.userOf(req), handle)
	case handle != "":
		return sandbox.ErrSessionNotFound
	case t.named:
	case connection != nil && connection.own != nil:
		t = connection.implied()
		t.minted = false // A handle may have been minted by a call that has ended, and reading makes no sandbox.
	default:
		return sandbox.ErrSessionNotFound
	}
	c, err := s.conversations.acquire(t)
	if err != nil {
		return err
	}
	defer s.conversations.release(c)
	return c.withSession(ctx, read)
}

// listFiles lists the work directory. A conversation that has no session has no files.
func (s *Server) listFiles(ctx context.Context, req mcp.Request) ([]*mcp.Resource, error) {
	resources := []*mcp.Resource{}
	err := s.withResources(ctx, req, "", func(from session) error {
		files, err := from.ListFiles(ctx)
		for _, file := range files {
			resources = append(resources, &mcp.Resource{Name: file.Path, URI: fileURI("", file.Path), Size: file.Size})
		}
		return err
	})
	if err != nil && !errors.Is(err, sandbox.ErrSessionNotFound) {
		return nil, errors.New(s.problem(err))
	}
	return resources, nil
}

func (s *Server) readResource(ctx context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	uri := req.Params.URI
	var handle string
	path := strings.TrimPrefix(uri, scheme)
	if rest, hasHandle := strings.CutPrefix(path, handlePrefix); hasHandle {
		handle, path, _ = strings.Cut(rest, "/")
	}
	var read []byte
	err := s.withResources(ctx, req, handle, func(from session) (err error) {
		read, err = readPath(ctx, from, path)
		return err
	})
	switch {
	case errors.Is(err, sandbox.ErrSessionNotFound) || errors.Is(err, sandbox.ErrFileNotFound) || errors.Is(err, sandbox.ErrCallNotFound):
		return nil, mcp.ResourceNotFoundError(uri)
	case err != nil:
		return nil, errors.New(s.problem(err))
	}
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{resourceContents(uri, read)}}, nil
}

// readPath reads a file or a display.
func readPath(ctx context.Context, from session, path string) ([]byte, error) {
	if escaped, isFile := strings.CutPrefix(path, filePrefix); isFile {
		name, err := url.PathUnescape(escaped)
		if err != nil {
			return nil, sandbox.ErrFileNotFound
		}
		return from.ReadFile(ctx, name)
	}
	var sequence, index uint64
	if _, err := fmt.Sscanf(path, displayFormat, &sequence, &index); err != nil || sequence == 0 {
		return nil, sandbox.ErrCallNotFound
	}
	_, res, err := from.CallAt(ctx, sequence)
	if err != nil {
		return nil, err
	}
	if index >= uint64(len(res.Displays)) {
		return nil, sandbox.ErrCallNotFound
	}
	return res.Displays[index].Data, nil
}

// resourceContents gives content a type by what it is. The untrusted code chose its name and its declared type, and
// a type taken from those could make a client render HTML.
func resourceContents(uri string, content []byte) *mcp.ResourceContents {
	// An empty file is a blob, because the SDK would leave out an empty text.
	if len(content) > 0 && utf8.Valid(content) && bytes.IndexByte(content, 0) < 0 {
		return &mcp.ResourceContents{URI: uri, MIMEType: "text/plain", Text: string(content)}
	}
	contents := &mcp.ResourceContents{URI: uri, MIMEType: "application/octet-stream", Blob: append([]byte{}, content...)}
	if p, isPicture := picture.Read(content); isPicture {
		contents.MIMEType = p.MIMEType
	}
	return contents
}
