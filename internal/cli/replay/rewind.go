package replay

import (
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A numbering has, for the sequence of each record of a session, that of the replay's record which left the same
// state. They differ once the replay has had to cancel a pause.
type numbering map[uint64]uint64

// exactTargets returns the records whose variables a rewind brought back, among s and the calls after it. A replay
// is too quick for a provider's background checkpoints, so it must ask for these.
func exactTargets(s *step) map[uint64]bool {
	targets := map[uint64]bool{}
	for ; s != nil; s = s.next {
		if rewind := s.call.Request.Rewind; rewind != nil && s.call.Result.State.StateKept {
			targets[rewind.ToSequence] = true
		}
	}
	return targets
}

// withLastingOf returns now with its lasting calls numbered as those of was.
func withLastingOf(was, now *sandbox.Result) *sandbox.Result {
	if len(now.Lasting) == 0 || len(now.Lasting) != len(was.Lasting) {
		return now
	}
	changed := *now
	changed.Lasting = slices.Clone(now.Lasting)
	for i := range changed.Lasting {
		changed.Lasting[i].Sequence = was.Lasting[i].Sequence
	}
	changed.Record = record.Seal(&sandbox.Request{}, &changed, record.Chain{})
	return &changed
}
