package sessions

import (
	"context"
	"maps"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file converts the files that format 1 stored, which are whole and have no summaries. Each session is
// converted in one commit, when it is first read or forked, so a crash leaves it as it was.

// loadFormat1 returns all the parts, which is the only way to check those that have no summary. It converts
// them if it can, so that this is not needed again. It adds their size to memory.
func (t *turn) loadFormat1(ctx context.Context, memory *admit.Lease) (map[string][]byte, error) {
	release, err := t.admit(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	memory.Set(0)
	parts, _, err := t.manager.loadParts(ctx, t.row, memory, admit.BeforeCode)
	if err != nil {
		return nil, err
	}
	// A failure is ignored, so that reading works on a full disk.
	if upgraded, err := t.upgradeFiles(ctx, parts); err == nil {
		return upgraded, nil
	}
	return parts, nil
}

// upgradeFiles takes all the session's parts, and returns them as they are once it has converted those of
// format 1.
func (t *turn) upgradeFiles(ctx context.Context, parts map[string][]byte) (map[string][]byte, error) {
	old := map[string][]byte{}
	for _, prefix := range []string{sandbox.PartFile, savedfile.PartTemp} {
		summaries, err := t.manager.store.Summaries(ctx, t.id, prefix)
		if err != nil {
			return nil, err
		}
		for name, summary := range summaries {
			if summary == nil {
				old[name] = parts[name]
			}
		}
	}
	if len(old) == 0 {
		return parts, nil
	}
	converted, err := t.chunks.splitLarge(ctx, old)
	if err != nil {
		return nil, err
	}
	row := *t.row
	described, _ := describeParts(parts)
	grown := described.apply(&row, converted)
	if err := t.write(ctx, store.Change{Session: &row, Parts: described.toStore(converted), Grown: grown}); err != nil {
		return nil, err
	}
	t.manifest = described
	upgraded := maps.Clone(parts)
	maps.Copy(upgraded, converted)
	return upgraded, nil
}
