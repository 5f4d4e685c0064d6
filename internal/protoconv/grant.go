package protoconv

import (
	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// EncodeGrant converts what a caller is told of a grant.
func EncodeGrant(g sandbox.Grant) *pb.Grant {
	return &pb.Grant{
		Name:                  g.Name,
		Description:           g.Description,
		AllowInSessions:       g.AllowInSessions,
		Routes:                g.Routes,
		Declarations:          g.Declarations,
		CredentialFromRequest: g.CredentialFromRequest,
		Approvals:             g.Approvals,
	}
}

// DecodeGrant is the inverse of [EncodeGrant].
func DecodeGrant(g *pb.Grant) sandbox.Grant {
	return sandbox.Grant{
		Name:                  g.GetName(),
		Description:           g.GetDescription(),
		AllowInSessions:       g.GetAllowInSessions(),
		Routes:                g.GetRoutes(),
		Declarations:          g.GetDeclarations(),
		CredentialFromRequest: g.GetCredentialFromRequest(),
		Approvals:             g.GetApprovals(),
	}
}

// EncodeCall converts a brokered call.
func EncodeCall(c sandbox.BrokeredCall) *pb.BrokeredCall {
	return &pb.BrokeredCall{
		Grant:          c.Grant,
		Method:         c.Method,
		Path:           c.Path,
		Status:         uint32(c.Status),
		Problem:        c.Problem,
		Sent:           c.Sent,
		Changes:        c.Changes,
		RequestSha256:  c.RequestSHA256,
		ResponseSha256: c.ResponseSHA256,
	}
}

// DecodeCall is the inverse of [EncodeCall].
func DecodeCall(c *pb.BrokeredCall) sandbox.BrokeredCall {
	return sandbox.BrokeredCall{
		Grant:          c.GetGrant(),
		Method:         c.GetMethod(),
		Path:           c.GetPath(),
		Status:         int(c.GetStatus()),
		Problem:        c.GetProblem(),
		Sent:           c.GetSent(),
		Changes:        c.GetChanges(),
		RequestSHA256:  c.GetRequestSha256(),
		ResponseSHA256: c.GetResponseSha256(),
	}
}
