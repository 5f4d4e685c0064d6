package client

import (
	"context"
	"maps"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Access is what one end user may do at this moment. [SessionOptions.Access] gives it.
type Access struct {
	// Grants are those that the user's code may use. A call is refused if its session lacks one: open the
	// session again with WidenGrants.
	Grants []string
	// Attributes must stay as they were when the session opened, or the call is refused.
	Attributes map[string]string
	// Credentials has the user's secret for each grant that takes one from the request.
	Credentials sandbox.Credentials
}

// An endUser is the user of a session that has an Access function. The zero endUser changes no request.
type endUser struct {
	name       string
	attributes map[string]string
	access     func(context.Context, string) (Access, error)
}

// newEndUser asks options.Access, if it is set, and puts the answer in options.
func newEndUser(ctx context.Context, options *SessionOptions) (endUser, error) {
	if options.Access == nil {
		return endUser{}, check.Attributes(options.Attributes)
	}
	if options.User == "" || options.Grants != nil || options.Attributes != nil {
		return endUser{}, sandbox.Refuse(sandbox.ReasonRequest, "Access needs a User, and takes the place of Grants and Attributes")
	}
	user := endUser{name: options.User, access: options.Access}
	access, err := user.ask(ctx)
	if err != nil {
		return endUser{}, err
	}
	// It is never nil, so that a user who has lost an attribute cannot rejoin a session that has it.
	user.attributes = map[string]string{}
	maps.Copy(user.attributes, access.Attributes)
	options.Attributes = user.attributes
	options.Grants = access.Grants
	return user, check.Attributes(user.attributes)
}

func (u *endUser) ask(ctx context.Context) (Access, error) {
	access, err := u.access(ctx, u.name)
	if err != nil {
		return Access{}, sandbox.Refuse(sandbox.ReasonPermission, "asking what the user may do: %w", err)
	}
	return access, nil
}

// authorize gives a request the user's grants, unless it names some of them itself, and their credentials.
// Any error is a refusal.
func (s *Session) authorize(ctx context.Context, req *sandbox.Request) error {
	u := &s.endUser
	if u.access == nil || req.FilesOnly || req.Rewind != nil || req.Resume != nil && req.Resume.Cancel {
		return nil
	}
	access, err := u.ask(ctx)
	if err != nil {
		return err
	}
	if err := check.SameAttributes(u.attributes, access.Attributes); err != nil {
		return err
	}
	if req.Grants == nil && req.Deterministic == nil && req.Resume == nil {
		req.Grants = access.Grants
	}
	grants := req.Grants
	if req.Resume != nil {
		// The user may have lost one of the cell's grants while it waited.
		grants, err = s.pausedGrants(ctx)
		if err != nil {
			return err
		}
	}
	for _, grant := range grants {
		if !slices.Contains(access.Grants, grant) {
			return sandbox.Refuse(sandbox.ReasonPermission, "this user does not have the grant %.64q", grant)
		}
	}
	credentials := sandbox.Credentials{}
	for grant, secret := range access.Credentials {
		// One under a name that the session has no grant for is kept, so that a misspelling is refused.
		if slices.Contains(grants, grant) || !slices.Contains(s.grants, grant) {
			credentials[grant] = secret
		}
	}
	maps.Copy(credentials, req.Credentials)
	req.Credentials = credentials
	return nil
}

// pausedGrants returns the grants of the session's paused cell. Any error is a refusal.
func (s *Session) pausedGrants(ctx context.Context) ([]string, error) {
	msg, err := s.client.getSession(ctx, s.id, false)
	if _, refused := sandbox.NotDispatchedReason(err); err != nil && !refused {
		err = sandbox.Refuse(sandbox.ReasonEnvironment, "asking for the paused cell's grants: %w", err)
	}
	return msg.GetSession().GetPause().GetGrants(), err
}
