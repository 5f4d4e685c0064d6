//go:build linux

package gvisor_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
	"github.com/plimsoll-sandbox/plimsoll/sessions/sqlite"
)

func openStore(t *testing.T) sessions.Store {
	s := Must(sqlite.Open(t.TempDir()))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func awaitCheckpoint(t *testing.T, session *sessions.Session) {
	t.Helper()
	Eventually(t, "the checkpoint is stored", session.HasSnapshot)
}

const exhaustMemory = "frame = None\nopen('frame.csv', 'w').close()\nhoard = []\nwhile True: hoard.append(b'x' * 10**7)"

func TestACellThatRunsOutOfMemoryIsRolledBack(t *testing.T) {
	provider := start(t, NewGVisorCache(t), gvisor.Config{Boxes: noPool})
	session := openSession(t, Manager(t, provider, sessions.Config{Store: openStore(t)}), "")
	python(t, session, makeFrame)
	awaitCheckpoint(t, session)
	for range 2 {
		res := Must(session.Run(t.Context(), Python(exhaustMemory)))
		if res.Outcome != sandbox.OutcomeOutOfMemory || res.State != (sandbox.State{StateKept: true, FilesPersist: true, RolledBack: true}) {
			t.Fatalf("got %s, %+v and %+v", res.Outcome, res.State, res.Error)
		}
	}
	wantFrame(t, session)
}

// A heldStore lets a test stop checkpoints from being stored, or damage them.
type heldStore struct {
	sessions.Store
	refuse, damage, fail atomic.Bool
	// garble, if set, names a part that is read back changed.
	garble atomic.Value
}

func (s *heldStore) Parts(ctx context.Context, id string) (map[string][]byte, error) {
	parts, err := s.Store.Parts(ctx, id)
	if name, _ := s.garble.Load().(string); parts[name] != nil {
		parts[name] = bytes.Replace(parts[name], []byte("1"), []byte("2"), 1)
	}
	return parts, err
}

func (s *heldStore) Commit(ctx context.Context, change store.Change) error {
	if change.Parts[checkpoint.PartMark] != nil && s.refuse.Load() {
		return store.ErrFull
	}
	return s.Store.Commit(ctx, change)
}

func (s *heldStore) Chunk(ctx context.Context, row *store.Session, ref chunk.Ref) ([]byte, error) {
	if s.fail.Load() {
		return nil, errors.New("the database is down")
	}
	if s.damage.Load() {
		ref.SHA256[0]++ // The store's own check then finds no such content.
	}
	return s.Store.Chunk(ctx, row, ref)
}

func TestFaultsOfTheStore(t *testing.T) {
	cache := NewGVisorCache(t)
	provider := start(t, cache, gvisor.Config{Boxes: noPool})
	setUp := func(t *testing.T, config sessions.Config) (*sessions.Session, *heldStore) {
		held := &heldStore{Store: openStore(t)}
		config.Store = held
		session := openSession(t, Manager(t, provider, config), "")
		t.Cleanup(func() { _ = session.Close(context.Background()) })
		python(t, session, makeFrame)
		Must(0, session.Sleep(t.Context()))
		return session, held
	}

	t.Run("a checkpoint that is out of date is not used", func(t *testing.T) {
		session, held := setUp(t, sessions.Config{})
		held.refuse.Store(true)
		python(t, session, "frame = frame * 2")
		Refused(t, session.Sleep(t.Context()), sandbox.ReasonEnvironment, "the disk is full")
		if got := python(t, session, "int(frame.n.sum())").Value; got != "999000" {
			t.Error("a sleep that failed left", got)
		}
		res := Must(session.Run(t.Context(), Python("import os; os._exit(1)")))
		if res.State != (sandbox.State{FilesPersist: true}) {
			t.Errorf("got %+v", res.State)
		}
		cache.KillBoxes()
		Eventually(t, "the box has ended", func() bool { return !cache.Running() })
		res = Must(session.Run(t.Context(), Python(sumFrame)))
		// A process that is dying closes its sockets last, and a call that is sent before then is rightly lost.
		if res.Outcome == sandbox.OutcomeLost && !res.State.RolledBack {
			res = python(t, session, sumFrame)
		}
		wantSumOfOnlyFiles(t, res, "")
	})

	t.Run("with every-call, a call that cannot be stored is undone", func(t *testing.T) {
		session, held := setUp(t, sessions.Config{CheckpointEveryCall: true})
		held.refuse.Store(true)
		res := Must(session.Run(t.Context(), Python("frame = None")))
		if res.Outcome != sandbox.OutcomeLost || !res.State.RolledBack || !strings.Contains(res.Error.Message, "the disk is full") {
			t.Errorf("got %+v and %+v", res.State, res.Error)
		}
		held.refuse.Store(false)
		wantFrame(t, session)
	})

	t.Run("an outage is a refusal, and loses nothing", func(t *testing.T) {
		session, held := setUp(t, sessions.Config{})
		held.fail.Store(true)
		_, err := session.Run(t.Context(), Python("1"))
		Refused(t, err, sandbox.ReasonEnvironment, "the database is down")
		held.fail.Store(false)
		wantFrame(t, session)
	})

	t.Run("damaged pages are not run", func(t *testing.T) {
		session, held := setUp(t, sessions.Config{})
		held.damage.Store(true)
		wantOnlyFiles(t, session, "the checkpoint is damaged")
		held.damage.Store(false)
		python(t, session, makeFrame)
		Must(0, session.Sleep(t.Context()))
		wantFrame(t, session)
	})

	for _, part := range []string{checkpoint.PartDelta, checkpoint.PartMark} {
		t.Run("a damaged "+part+" costs only the variables", func(t *testing.T) {
			session, held := setUp(t, sessions.Config{})
			held.garble.Store(part)
			wantOnlyFiles(t, session, "the checkpoint is damaged")
			held.garble.Store("")
			python(t, session, makeFrame)
			Must(0, session.Sleep(t.Context()))
			wantFrame(t, session)
		})
	}

	t.Run("a damaged template is replaced from the store", func(t *testing.T) {
		session, _ := setUp(t, sessions.Config{})
		for _, path := range Must(filepath.Glob(cache.Path("templates", "*", "pages.img"))) {
			size := Must(os.Stat(path)).Size()
			Must(0, os.Remove(path))
			Must(0, os.WriteFile(path, nil, 0o600))
			Must(0, os.Truncate(path, size))
		}
		wantFrame(t, session)
		python(t, provider.Sandbox, "1")
	})
}

func TestAFullCacheFolder(t *testing.T) {
	cache := NewGVisorCache(t)
	work := cache.Path("work")
	Must(0, os.Mkdir(work, 0o700))
	Must(0, syscall.Mount("tmpfs", work, "tmpfs", 0, "size=600m,mode=0700"))
	t.Cleanup(func() { _ = syscall.Unmount(work, syscall.MNT_DETACH) })
	provider := start(t, cache, gvisor.Config{Boxes: noPool})
	session := openSession(t, Manager(t, provider, sessions.Config{Store: openStore(t), CheckpointEveryCall: true}), "")
	python(t, session, makeFrame)
	resize := func(size string) {
		Eventually(t, "the folder has its size", func() bool { return syscall.Mount("", work, "", syscall.MS_REMOUNT, "size="+size) == nil })
	}

	resize("20m")
	res := Must(session.Run(t.Context(), Python("frame = None")))
	if res.Outcome != sandbox.OutcomeLost || !res.State.RolledBack || !strings.Contains(res.Error.Message, "the disk is full") {
		t.Errorf("got %+v and %+v", res.State, res.Error)
	}
	_, err := session.Run(t.Context(), Python("1"))
	Refused(t, err, sandbox.ReasonEnvironment, "no space left")
	if strings.Contains(err.Error(), cache.Dir) {
		t.Error("a caller was told the host's path:", err)
	}
	resize("600m")
	wantFrame(t, session)
}

func TestCheckpointsCountAndGoWithTheirSession(t *testing.T) {
	provider := start(t, NewGVisorCache(t), gvisor.Config{Boxes: noPool})
	kept := openStore(t)
	manager := Manager(t, provider, sessions.Config{Store: kept, BytesPerOwner: 16 << 20})
	session := openSession(t, manager, "")
	stored := func() int64 {
		total, _, err := kept.Usage(t.Context(), "", store.Filter{Limit: 1})
		return Must(total, err).StoredBytes
	}
	python(t, session, "import os; noise = os.urandom(20 << 20)")
	Must(0, session.Sleep(t.Context()))
	if stored() < 20<<20 {
		t.Error("the quota counts", stored())
	}
	_, _, err := manager.Open(t.Context(), sessions.Options{})
	Refused(t, err, sandbox.ReasonCapacity, "storage limit")
	python(t, session, "del noise")
	Must(0, session.Sleep(t.Context()))
	// Only an earlier state has the variable now, and that gives way.
	Must(0, openSession(t, manager, "").Close(t.Context()))
	if stored() > 10<<20 {
		t.Error("without the variable, the quota counts", stored())
	}
	if needed := Must(kept.CollectTemplates(t.Context(), time.Now())); len(needed) != 1 {
		t.Error("the session needs", needed)
	}
	Must(0, session.Close(t.Context()))
	if needed := Must(kept.CollectTemplates(t.Context(), time.Now())); stored() != 0 || len(needed) != 0 {
		t.Errorf("%d bytes and %q are left", stored(), needed)
	}
}

func TestConversationsKeepTheirVariablesOnFewBoxes(t *testing.T) {
	cache := NewGVisorCache(t)
	provider := start(t, cache, gvisor.Config{Boxes: sandbox.Boxes{PoolSize: -1, MaxBoxes: 2}})
	manager := Manager(t, provider, sessions.Config{Store: openStore(t)})
	var all sync.WaitGroup
	for i := range 6 {
		session := openSession(t, manager, "")
		all.Go(func() {
			for n := 1; n <= 4; n++ {
				res, err := session.Run(t.Context(), Python(fmt.Sprintf("n = globals().get('n', %d) + 1; n", 10*i)))
				if err != nil || res.Value != fmt.Sprint(10*i+n) || res.State.FreshInterpreter != (n == 1) {
					t.Errorf("cell %d of conversation %d gave %v, %q and %+v", n, i, err, res.Value, res.State)
					return
				}
			}
			Must(0, session.Close(t.Context()))
		})
	}
	all.Wait()
	wantNoLeftovers(t, cache)
}

func TestAnEvictedBoxsVariablesOutlastAnOutageOfTheStore(t *testing.T) {
	cache := NewGVisorCache(t)
	provider := start(t, cache, gvisor.Config{Boxes: sandbox.Boxes{PoolSize: -1, MaxBoxes: 1}})
	held := &heldStore{Store: openStore(t)}
	held.refuse.Store(true)
	manager := Manager(t, provider, sessions.Config{Store: held})
	evicted, other := openSession(t, manager, ""), openSession(t, manager, "")
	python(t, evicted, makeFrame)
	python(t, other, makeFrame)
	_, err := evicted.Run(t.Context(), Python("1"))
	Refused(t, err, sandbox.ReasonEnvironment, "storing the session's variables")

	// One image waits already, which is all that one box may leave.
	impatient, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := provider.Sandbox.Run(impatient, Python("1")); err == nil {
		t.Error("a second box was evicted with nowhere to store it")
	}
	held.refuse.Store(false)
	wantFrame(t, evicted)
	wantFrame(t, other)
	Must(0, errors.Join(evicted.Close(t.Context()), other.Close(t.Context())))
	wantNoLeftovers(t, cache)
}

func TestAnIdleSessionSleepsAndWideningEndsItsVariables(t *testing.T) {
	cache := NewGVisorCache(t)
	provider := start(t, cache, gvisor.Config{Boxes: noPool})
	api := broker.Grant{
		BaseURL:         "http://127.0.0.1:1",
		Callers:         []string{"ann"},
		AllowInSessions: true,
		Routes:          []broker.Route{{Method: "GET", Path: "/"}},
	}
	grants := Must(broker.New(broker.Config{Grants: map[string]broker.Grant{"api": api}}))
	manager := Manager(t, provider, sessions.Config{Store: openStore(t), ReleaseAfter: 100 * time.Millisecond, Broker: grants})
	open := func(options sessions.Options) *sessions.Session {
		options.Owner = "ann"
		options.Key = "chat"
		session, _, err := manager.Open(t.Context(), options)
		return Must(session, err)
	}
	session := open(sessions.Options{})
	python(t, session, makeFrame)
	wantNoLeftovers(t, cache)
	wantFrame(t, session)
	wantNoLeftovers(t, cache)
	wantOnlyFiles(t, open(sessions.Options{Grants: []string{"api"}, WidenGrants: true}), "")
}
