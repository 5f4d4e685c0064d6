// Package record makes and checks the receipts of calls, and the chains that they
// form in a session. docs/records.md defines the format.
//
// A record is not signed. It catches corruption and mixed-up answers, but anyone
// who can change a call on its way can also compute a new record for it.
package record

import (
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Chain is the end of a session's chain of records. The zero Chain stands for a
// call outside any session.
type Chain struct {
	// SessionSHA256 is the hash of the session's ID.
	SessionSHA256 string
	// Sequence and SHA256 are those of the latest record, or zero before the first.
	Sequence uint64
	SHA256   string
	// Origin is set only in a fork's empty chain. The first record must then name it.
	Origin sandbox.Origin
}

// NewChain returns the empty chain of a session.
func NewChain(sessionID string) Chain {
	return Chain{SessionSHA256: Hash([]byte(sessionID))}
}

// After returns the chain that ends with rec.
func After(rec sandbox.Record) Chain {
	return Chain{SessionSHA256: rec.SessionSHA256, Sequence: rec.Sequence, SHA256: rec.SHA256}
}

// Seal returns the record of a call that comes next in chain. It does not advance the chain: see [After].
func Seal(req *sandbox.Request, res *sandbox.Result, chain Chain) sandbox.Record {
	var rec sandbox.Record
	if chain.SessionSHA256 != "" {
		rec = sandbox.Record{
			SessionSHA256:  chain.SessionSHA256,
			Sequence:       chain.Sequence + 1,
			PreviousSHA256: chain.SHA256,
			Origin:         chain.Origin,
		}
	}
	rec.Sections = sections(req, res, &rec)
	rec.SHA256 = digestOf(rec.Sections)
	return rec
}

// RequestSHA256 is one digest of all that a record covers of a request. Two requests
// with the same digest are the same call.
func RequestSHA256(req *sandbox.Request) string {
	return digestOf(appendRequest(nil, req))
}

// ResultSHA256 is one digest of what the code did: a record's sections whose names start with
// "result". It leaves out when and where, so a call that is replayed faithfully has the same one.
func ResultSHA256(rec sandbox.Record) string {
	notResult := func(s sandbox.Section) bool { return !strings.HasPrefix(s.Name, "result") }
	return digestOf(slices.DeleteFunc(slices.Clone(rec.Sections), notResult))
}

// sections computes all the sections of a call, sorted by name. From rec it takes only the place in the
// chain.
func sections(req *sandbox.Request, res *sandbox.Result, rec *sandbox.Record) []sandbox.Section {
	all := make([]sandbox.Section, 0, 8)
	all = append(all, chainSection(rec))
	all = appendOrigin(all, rec.Origin)
	all = appendRequest(all, req)
	all = appendResult(all, res)
	slices.SortFunc(all, func(a, b sandbox.Section) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// digestOf returns the one digest that covers a list of sections.
func digestOf(sections []sandbox.Section) string {
	f := begin("record").count(len(sections))
	for _, s := range sections {
		f = f.text(s.Name).text(s.SHA256)
	}
	return Hash(f)
}
