package sessions_test

import (
	"bytes"
	"fmt"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

func uploadOf(content []byte) sandbox.Upload {
	return sandbox.Upload{Path: "a", Size: int64(len(content)), SHA256: record.Hash(content)}
}

// withQuota opens a session whose end user may store 1 MiB.
func withQuota(t *testing.T) *sessions.Session {
	m := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{BytesPerUser: 1 << 20})
	session, _, err := m.Open(t.Context(), sessions.Options{Owner: "a", User: "u"})
	Must(0, err)
	return session
}

func TestAnUploadPastTheQuotaIsRefusedAndHoldsNothing(t *testing.T) {
	ctx, session := t.Context(), withQuota(t)
	_, err := session.Upload(ctx, "a", bytes.NewReader(RandomBytes(1, 2<<20)), 2<<20, sandbox.TransferOptions{})
	Refused(t, err, sandbox.ReasonCapacity, `no room for the 2097152 bytes of "a"`)

	// This one fits when it begins, and then something else fills the quota.
	content := RandomBytes(2, 512<<10)
	_, _, err = session.UploadPart(ctx, uploadOf(content), 0, content[:256<<10])
	Must(0, err)
	Must(session.WriteFiles(ctx, sandbox.File{Path: "other", Content: RandomBytes(3, 1<<20)}))
	_, _, err = session.UploadPart(ctx, uploadOf(content), 256<<10, content[256<<10:])
	Refused(t, err, sandbox.ReasonCapacity, "storage limit")
	if received, _, _ := session.UploadPart(ctx, uploadOf(content), 0, nil); received != 0 {
		t.Error("it still holds", received)
	}
}

func TestUploadsGiveNoWayPastTheQuota(t *testing.T) {
	ctx, session := t.Context(), withQuota(t)
	var err error
	for i := 0; i < 2000 && err == nil; i++ {
		// These all begin with the same chunk, which is charged once.
		_, _, err = session.UploadPart(ctx, uploadOf(fmt.Append(nil, "a", i)), 0, []byte("a"))
	}
	Refused(t, err, sandbox.ReasonCapacity, "storage limit")

	session = withQuota(t)
	for i := range byte(50) {
		_, _, err = session.UploadPart(ctx, uploadOf([]byte{i}), 0, []byte{i})
		Must(0, err)
	}
	for i := byte(0); i < 50 && err == nil; i++ {
		along := []sandbox.File{{Path: fmt.Sprint(i), Content: RandomBytes(i, 60<<10)}}
		_, err = session.Run(ctx, sandbox.Request{FilesOnly: true, Upload: new(uploadOf([]byte{i})), Files: along})
	}
	Refused(t, err, sandbox.ReasonCapacity, "storage limit")
}

func TestAnUploadInSmallPartsIsChargedOnce(t *testing.T) {
	ctx, session, content := t.Context(), withQuota(t), RandomBytes(1, 800<<10)
	for offset := 0; offset < len(content); offset += 8 << 10 {
		_, _, err := session.UploadPart(ctx, uploadOf(content), int64(offset), content[offset:][:8<<10])
		Must(0, err)
	}
	Must(session.Run(ctx, sandbox.Request{FilesOnly: true, Upload: new(uploadOf(content))}))
	if !bytes.Equal(Must(session.ReadFile(ctx, "a")), content) {
		t.Error("the file has changed")
	}
}
