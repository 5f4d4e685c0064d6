// Package checkpoint is the stored form of a box's memory, and what package sessions needs of a backend whose
// boxes can be checkpointed.
//
// An image is the folder of files that a runtime writes for one checkpoint. Every box starts from a [Template],
// which is an image, and a later image of that box is stored as a [Delta]: the pages that the template lacks.
//
// A session has two parts for its checkpoint. [PartDelta] has the latest, however old. [PartMark] is there only
// while that is of the session's present state, because the commit of each call removes or replaces it.
package checkpoint

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// The names of a session's parts.
const (
	PartPrefix = "checkpoint:"
	PartDelta  = PartPrefix + "delta"
	PartMark   = PartPrefix + "current"
)

// ErrDamaged means that a checkpoint or its template is not as it was written.
var ErrDamaged = errors.New("the checkpoint is damaged")

// A Mark says that the session's checkpoint is of its present state.
type Mark struct {
	// Position names the session, and the place in its chain, at which the checkpoint was taken. At any other
	// position a restored box is a copy: of a fork's parent, or of a box whose last call was undone.
	Position string `json:"position"`
	// Template is the name of the checkpoint's template.
	Template string `json:"template"`
	// Copyable means that the box has variables, and that such a copy has them all. A copy lacks those of an
	// interpreter whose random generators cannot be seeded anew.
	Copyable bool `json:"copyable"`
}

// Encode returns the value of [PartMark].
func (m Mark) Encode() []byte {
	value, _ := json.Marshal(m)
	return value
}

// DecodeMark returns nil if value is not a mark.
func DecodeMark(value []byte) *Mark {
	var m Mark
	if json.Unmarshal(value, &m) != nil {
		return nil
	}
	return &m
}

// A Backend is a [sandbox.Backend] that can checkpoint its sessions' boxes.
type Backend interface {
	// StartCheckpointed is like StartChunked. Unless the saved box is still there, it restores the checkpoint, if
	// the parts have a mark. If it never could, the sandbox has only the files.
	StartCheckpointed(ctx context.Context, options sandbox.StartOptions, session Session) (Instance, error)
	// CanAttach reports whether the box that [sandbox.Saved.Box] names is here, and waits for a host.
	CanAttach(box string) bool
	// CanRestore reports whether this daemon has the programs and the settings that a template's boxes need.
	CanRestore(template string) bool
	// KeepTemplates says which templates the stored sessions need. Whatever it takes to restore those must be kept.
	KeepTemplates(names []string)
}

// A Session is what a sandbox needs of its session, apart from the parts.
type Session struct {
	// Position is the session's present [Mark.Position].
	Position  string
	Chunks    savedfile.Chunks
	Templates Templates
}

// Templates keeps the templates that sessions need, so that another daemon can wake them.
type Templates interface {
	// Ensure stores a template, unless it is there. It calls archive only if it must.
	Ensure(ctx context.Context, name string, archive func() ([]byte, error)) error
	// Get returns a template's archive.
	Get(ctx context.Context, name string) ([]byte, error)
}

// An Instance is a sandbox that can be checkpointed.
type Instance interface {
	sandbox.Instance
	// Occupy keeps the box from being taken for another session, until a call has been saved or release is
	// called. It gives [sandbox.ErrSandboxGone] if that has happened already. Checkpoint may then still succeed,
	// since the box left its image behind.
	Occupy(ctx context.Context) (release func(), err error)
	// Checkpoint writes the box's new chunks, and passes commit the two parts that name them.
	Checkpoint(ctx context.Context, position string, commit func(parts map[string][]byte) error) error
	// Committed says that the stored session now names the box. Until then no later daemon could find it, so a
	// crash leaves it to be swept.
	Committed()
	// Unrestored returns why the sandbox started without the variables of a marked checkpoint, or nil.
	Unrestored() error
}
