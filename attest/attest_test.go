package attest_test

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/plimsoll-sandbox/plimsoll/attest"
	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

var (
	key    = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public = key.Public().(ed25519.PublicKey)
)

func open(tb testing.TB) (*attest.Bundle, string) {
	path := filepath.Join(tb.TempDir(), "bundle")
	bundle := Must(attest.Open(tb.Context(), path, key))
	tb.Cleanup(func() { _ = bundle.Close() })
	return bundle, path
}

func call(runner sandbox.Runner, id string) attest.Call {
	req := JS("console.log('<é>'); 1")
	req.ID = id
	return attest.Call{Request: req, Result: Must(runner.Run(context.Background(), req))}
}

// calls are a fresh one, two of a session, and one of its fork.
func calls(tb testing.TB) []attest.Call {
	provider := Wasm(tb, wasm.Config{})
	session := Session(tb, provider)
	return []attest.Call{call(provider.Sandbox, "fresh"), call(session, "one"), call(session, "two"), call(Must(session.Fork(tb.Context(), "")), "fork")}
}

func signed(tb testing.TB, calls []attest.Call) []byte {
	bundle, path := open(tb)
	for _, c := range calls {
		Must(0, bundle.Add(c))
	}
	return Must(os.ReadFile(path))
}

func verify(bundle []byte) ([]attest.Call, error) {
	return attest.Verify(bytes.NewReader(bundle), public)
}

func linesOf(bundle []byte) [][]byte { return slices.Collect(bytes.Lines(bundle)) }

func TestTheCallAtFaultIsNamed(t *testing.T) {
	all := calls(t)
	lines := slices.Concat(linesOf(signed(t, all)), linesOf(signed(t, calls(t)))[2:3], linesOf(signed(t, all[:2]))[2:])
	for want, order := range map[string][]int{
		"(request two): call 2, which comes before it, is missing": {0, 2, 3, 4},
		"(request one): it is repeated":                            {0, 1, 1, 2, 3, 4},
		"(request fork): call 3, which":                            {0, 1, 3, 2, 4},
		"(request fork): the seal names it as the last":            {0, 1, 2, 4},
		"(request two): no seal follows it":                        {0, 1, 2},
		"(request two): it does not follow":                        {0, 1, 5, 3, 4},
		"(request one): the seal that names it":                    {0, 1, 2, 3, 6},
		"line 6 of the bundle: it comes after the seal":            {0, 1, 2, 3, 4, 4},
		"empty": {},
	} {
		var bundle []byte
		for _, i := range order {
			bundle = append(bundle, lines[i]...)
		}
		if _, err := verify(bundle); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, want %q", order, err, want)
		}
	}
}

func TestEveryChangeIsRefused(t *testing.T) {
	good := signed(t, calls(t))
	if got := Must(verify(good)); len(got) != 4 || got[3].Result.Record.Origin.SHA256 != got[2].Result.Record.SHA256 {
		t.Fatalf("got %+v", got)
	}
	random := rand.New(rand.NewPCG(1, 2))
	change := func(data []byte) []byte {
		switch at := random.IntN(len(data)); random.IntN(4) {
		case 0:
			data[at] ^= 1 << random.IntN(8)
		case 1:
			return slices.Insert(data, at, byte(random.Uint32()))
		case 2:
			return slices.Delete(data, at, at+1)
		default:
			return data[:at]
		}
		return data
	}
	for range 1500 {
		lines := linesOf(bytes.Clone(good))
		switch i, j := random.IntN(len(lines)), random.IntN(len(lines)); random.IntN(6) {
		case 0:
			lines[i], lines[j] = lines[j], lines[i]
		case 1:
			lines = slices.Insert(lines, j, lines[i])
		case 2:
			lines = slices.Delete(lines, min(i, j), max(i, j)+1)
		case 3: // Within a well-formed envelope.
			var e dsse.Envelope
			Must(0, json.Unmarshal(lines[i], &e))
			changed := Must(json.Marshal(change(Must(e.DecodeB64Payload()))))
			lines[i] = bytes.Replace(lines[i], Must(json.Marshal(e.Payload)), changed, 1)
		default:
			lines[i] = change(lines[i])
		}
		if bundle := bytes.Join(lines, nil); !bytes.Equal(bundle, good) {
			if _, err := verify(bundle); !errors.As(err, new(*attest.Error)) {
				t.Fatalf("got %v for\n%s", err, bundle)
			}
		}
	}
}

func FuzzVerify(f *testing.F) {
	f.Add(signed(f, calls(f)))
	f.Fuzz(func(t *testing.T, bundle []byte) {
		if got, err := verify(bundle); err == nil && len(got) != 4 {
			t.Errorf("a bundle of %d calls was never signed", len(got))
		}
	})
}

type outsider struct{}

func (outsider) KeyID() (string, error)   { return attest.KeyID(public), nil }
func (outsider) Public() crypto.PublicKey { return public }
func (outsider) Verify(_ context.Context, data, sig []byte) error {
	if !ed25519.Verify(public, data, sig) {
		return errors.New("a bad signature")
	}
	return nil
}

func TestAnotherLibraryAcceptsTheEnvelopes(t *testing.T) {
	verifier := Must(dsse.NewEnvelopeVerifier(outsider{}))
	for _, line := range linesOf(signed(t, calls(t))) {
		var e dsse.Envelope
		Must(0, json.Unmarshal(line, &e))
		Must(verifier.Verify(t.Context(), &e))
		e.PayloadType += "x"
		if _, err := verifier.Verify(t.Context(), &e); err == nil {
			t.Error("it accepts anything")
		}
	}
}

func TestOnlyWhatWasCheckedIsSigned(t *testing.T) {
	all := calls(t)
	forged, stray := all[2], all[3]
	forged.Result.Value = "2"
	chain := record.Chain{SessionSHA256: stray.Result.Record.SessionSHA256, Origin: stray.Result.Record.Origin}
	chain.Origin.Sequence = 1
	stray.Result.Record = record.Seal(&stray.Request, &stray.Result, chain)

	bundle, path := open(t)
	for want, batch := range map[string][]attest.Call{
		`section "result" does not match`: {all[1], forged},
		"where record 1 was due":          {all[0], all[2]},
		"a fork names another record 1":   {stray, all[1]},
	} {
		if err := bundle.Add(batch...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	Must(0, bundle.Add(all[1], all[1], all[2]))
	if got := Must(verify(Must(os.ReadFile(path)))); len(got) != 2 {
		t.Errorf("the bundle has %d calls", len(got))
	}
}

func TestTheFileIsAlwaysWhole(t *testing.T) {
	provider := Wasm(t, wasm.Config{})
	bundle, path := open(t)
	Must(0, bundle.Add(call(provider.Sandbox, "first")))

	Must(0, os.MkdirAll(path+".new/in-the-way", 0o700))
	if bundle.Add(call(provider.Sandbox, "unwritten")) == nil {
		t.Error("a write that failed was not reported")
	}
	Must(0, os.RemoveAll(path+".new"))
	Must(0, os.WriteFile(path+".new", []byte("what a crash left"), 0o600))

	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for i := range 20 {
			Must(0, bundle.Add(call(provider.Sandbox, fmt.Sprint("call-", i))))
		}
	})
	// What a reader finds at any moment is what a crash at that moment would leave.
	Eventually(t, "all are signed", func() bool { return len(Must(verify(Must(os.ReadFile(path))))) == 21 })

	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := attest.Open(brief, path, key); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Error("a second writer got", err)
	}
}

func TestAReplacedFileIsReadAgain(t *testing.T) {
	all := calls(t)
	bundle, path := open(t)
	Must(0, bundle.Add(all[0]))
	Must(0, os.WriteFile(path, signed(t, all[1:3]), 0o600))
	Must(0, bundle.Add(all[3]))
	if got := Must(verify(Must(os.ReadFile(path)))); len(got) != 3 {
		t.Errorf("the bundle has %d calls", len(got))
	}
	if Must(0, os.Truncate(path, 0)); bundle.Add(all[0]) == nil {
		t.Error("an emptied bundle was begun again")
	}
}

func TestAClientHandsOverEveryCall(t *testing.T) {
	url := Serve(t, server.Config{}).URL
	options := client.SessionOptions{Key: "chat", MinimumIsolation: sandbox.IsolationProcess}
	other := Must(Client(t, url, "ann").OpenSession(t.Context(), options))
	Value(t, other, "let n = 1")

	bundle, path := open(t)
	c := Must(client.New(client.Config{URL: url, Token: "token-ann", OnCall: bundle.OnCall}))
	defer c.Close()
	session := Must(c.OpenSession(t.Context(), options))
	var workers sync.WaitGroup
	for _, runner := range []sandbox.Runner{session, session, other, c.Sandbox} {
		workers.Go(func() { Value(t, runner, "1") })
	}
	workers.Wait()
	Value(t, session, "n")
	got := Must(verify(Must(os.ReadFile(path))))
	if len(got) != 6 || strings.Contains(fmt.Sprint(got), session.ID()) {
		t.Errorf("got %+v", got)
	}

	Must(0, bundle.Close())
	res, err := session.Run(t.Context(), JS("n + 1"))
	if !errors.As(err, new(*client.HandError)) || res.Value != "2" {
		t.Errorf("got %q, %v", res.Value, err)
	}
}
