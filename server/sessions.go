package server

import (
	"cmp"
	"context"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/wire"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

const maxPage = 1000

var errNoSessions = sandbox.Refuse(sandbox.ReasonUnsupported, "sessions are turned off on this daemon")

func (s service) session(ctx context.Context, c *call, id string) (*sessions.Session, error) {
	if s.sessions == nil {
		return nil, errNoSessions
	}
	return s.sessions.Get(ctx, c.caller.Name, id)
}

type sessionRequest interface {
	request
	GetSessionId() string
}

// inSession is [answer] for a request about one of the caller's sessions.
func inSession[Response any](ctx context.Context, s service, msg sessionRequest, handle func(*sessions.Session) (*Response, error)) (*Response, error) {
	return answer(ctx, msg, func(c *call) (*Response, error) {
		session, err := s.session(ctx, c, msg.GetSessionId())
		if err != nil {
			return nil, err
		}
		return handle(session)
	})
}

func (s service) OpenSession(ctx context.Context, msg *pb.OpenSessionRequest) (*pb.OpenSessionResponse, error) {
	return answer(ctx, msg, func(c *call) (*pb.OpenSessionResponse, error) {
		if s.sessions == nil {
			return nil, errNoSessions
		}
		if err := s.checkFloor(c); err != nil {
			return nil, err
		}
		session, created, err := s.sessions.Open(ctx, sessions.Options{
			Owner:            c.caller.Name,
			Key:              msg.GetKey(),
			MinimumIsolation: sandbox.Isolation(msg.GetMinimumIsolation()),
			Grants:           msg.GetGrants(),
			WidenGrants:      msg.GetWidenGrants(),
		})
		if err != nil {
			return nil, err
		}
		res := &pb.OpenSessionResponse{
			SessionId:        session.ID(),
			RequestId:        c.id,
			Created:          created,
			Provider:         s.dispatcher.Description.Provider,
			Isolation:        pb.Isolation(s.dispatcher.Description.Isolation),
			MinimumIsolation: pb.Isolation(session.MinimumIsolation()),
			Grants:           session.Grants(),
		}
		if head, ok := session.Head(); ok {
			res.Head = wire.EncodeRecord(head)
		}
		return res, nil
	})
}

func (s service) CloseSession(ctx context.Context, msg *pb.CloseSessionRequest) (*pb.CloseSessionResponse, error) {
	return inSession(ctx, s, msg, func(session *sessions.Session) (*pb.CloseSessionResponse, error) {
		return &pb.CloseSessionResponse{}, session.Close(ctx)
	})
}

func (s service) Interrupt(ctx context.Context, msg *pb.InterruptRequest) (*pb.InterruptResponse, error) {
	return inSession(ctx, s, msg, func(session *sessions.Session) (*pb.InterruptResponse, error) {
		return &pb.InterruptResponse{Found: session.Interrupt(msg.GetRequestId())}, nil
	})
}

func (s service) ListRecords(ctx context.Context, msg *pb.ListRecordsRequest) (*pb.ListRecordsResponse, error) {
	return inSession(ctx, s, msg, func(session *sessions.Session) (*pb.ListRecordsResponse, error) {
		records, err := session.Records(ctx, msg.GetAfterSequence(), int(min(cmp.Or(msg.GetLimit(), maxPage), maxPage)))
		return &pb.ListRecordsResponse{Records: wire.Map(records, wire.EncodeRecord)}, err
	})
}

func (s service) ListFiles(ctx context.Context, msg *pb.ListFilesRequest) (*pb.ListFilesResponse, error) {
	return inSession(ctx, s, msg, func(session *sessions.Session) (*pb.ListFilesResponse, error) {
		files, err := session.ListFiles(ctx)
		return &pb.ListFilesResponse{Files: wire.Map(files, func(f sandbox.FileInfo) *pb.FileInfo {
			return &pb.FileInfo{Path: f.Path, Size: uint64(f.Size)}
		})}, err
	})
}

func (s service) ReadFile(ctx context.Context, msg *pb.ReadFileRequest) (*pb.ReadFileResponse, error) {
	return inSession(ctx, s, msg, func(session *sessions.Session) (*pb.ReadFileResponse, error) {
		content, err := session.ReadFile(ctx, msg.GetPath())
		return &pb.ReadFileResponse{RequestId: callOf(ctx).id, Path: msg.GetPath(), Content: content, Sha256: record.Hash(content)}, err
	})
}
