package broker

import (
	"encoding/json"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// This file carries a run's budgets across a pause. It stores no credential.

// spent is the JSON that [Run.Spent] gives.
type spent struct {
	Grants map[string]grantSpent `json:",omitempty"`
	// LastFile keeps the code from naming a new file by the ID of an old one.
	LastFile int64 `json:",omitempty"`
}

type grantSpent struct {
	Ended *apicall.Error `json:",omitempty"`
	// Budgets has the grant's own under "", and each route's under its shape.
	Budgets map[string]budgetSpent `json:",omitempty"`
}

type budgetSpent struct {
	Calls            int           `json:",omitempty"`
	Bytes, FileBytes int64         `json:",omitempty"`
	Time             time.Duration `json:",omitempty"`
}

// Spent returns what the run has used of its budgets, and which of its grants have ended. A run that is given it
// as [Use.Spent] goes on from there. Call it after [Run.End].
func (r *Run) Spent() []byte {
	if len(r.grants) == 0 {
		return nil
	}
	r.spool.mu.Lock()
	all := spent{Grants: map[string]grantSpent{}, LastFile: r.spool.lastID}
	r.spool.mu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, g := range r.grants {
		used := grantSpent{Ended: g.ended, Budgets: map[string]budgetSpent{}}
		for route, b := range g.budgets {
			used.Budgets[budgetKey(route)] = budgetSpent{
				Calls:     b.calls,
				Bytes:     b.bytes,
				FileBytes: b.fileBytes,
				Time:      b.time,
			}
		}
		all.Grants[g.name] = used
	}
	encoded, _ := json.Marshal(all) // It has only text and numbers.
	return encoded
}

func budgetKey(r *route) string {
	if r == nil {
		return ""
	}
	return r.shape()
}

// restoreSpent applies the use's Spent to a run that has made no call yet.
func (r *Run) restoreSpent() {
	var all spent
	if r.use.Spent == nil || json.Unmarshal(r.use.Spent, &all) != nil {
		return
	}
	r.spool.lastID = all.LastFile
	for _, g := range r.grants {
		used := all.Grants[g.name]
		g.ended = used.Ended
		g.budgetsFor(nil).all[0].restore(used.Budgets[""])
		for _, route := range g.routes {
			if route.Limits != (Limits{}) {
				g.budgetsFor(route).all[0].restore(used.Budgets[route.shape()])
			}
		}
	}
}

func (b *budget) restore(used budgetSpent) {
	b.calls = used.Calls
	b.bytes = used.Bytes
	b.fileBytes = used.FileBytes
	b.time = used.Time
}
