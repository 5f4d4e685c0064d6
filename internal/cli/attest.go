package cli

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/attest"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file is the root of plimsoll-attest, with its subcommands keygen, run and verify.

// These are exit codes of plimsoll-attest: a bundle or a call was refused, or a replay skipped some calls.
const (
	exitRefused = 1
	exitSkipped = 3
)

// lockWait is how long to wait for another process that has the bundle open.
const lockWait = 30 * time.Second

// AttestMain runs plimsoll-attest and returns its exit code.
func AttestMain() int { return execute(AttestCommand()) }

// AttestCommand is plimsoll-attest, with its subcommands.
func AttestCommand() *cobra.Command {
	return rootCommand("plimsoll-attest", "Sign checked calls into a bundle, verify it offline, and replay it",
		keygenCommand(), attestRunCommand(), signCommand(), verifyCommand(), replayCommand())
}

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen FILE",
		Short: "Write a new Ed25519 key to FILE, and its public half to FILE.pub",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			public, err := attest.GenerateKey(args[0])
			if err == nil {
				fmt.Println(attest.KeyID(public))
			}
			return err
		},
	}
}

// A signer has the flags of a command that adds to a bundle. Both are paths.
type signer struct{ key, bundle string }

func (s *signer) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.key, "key", "", "the private key's `file`")
	cmd.Flags().StringVar(&s.bundle, "bundle", "", "the `file` to add to, or to make")
	_ = cmd.MarkFlagRequired("key")
	_ = cmd.MarkFlagRequired("bundle")
}

func (s *signer) open(ctx context.Context) (*attest.Bundle, error) {
	key, err := attest.ReadPrivateKey(s.key)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	return attest.Open(ctx, s.bundle, key)
}

func attestRunCommand() *cobra.Command {
	var s signer
	var f runFlags
	cmd := f.command()
	cmd.Short = "Run code as plimsoll run does, and sign the call"
	cmd.Long += "\n\nThe call is signed whatever its outcome. In a session, so are the earlier calls that the bundle lacks."
	cmd.Example = "  plimsoll-attest run --key my.key --bundle runs.jsonl --seed 7 -e 'Math.random()'"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// The bundle is opened first, so that nothing runs that could not be signed.
		bundle, err := s.open(cmd.Context())
		if err != nil {
			return err
		}
		defer bundle.Close()
		f.sign = func(ctx context.Context, runner sandbox.Runner, req sandbox.Request, res sandbox.Result) error {
			if session, ok := runner.(attest.Session); ok {
				return bundle.AddSession(ctx, session, res.Record)
			}
			return bundle.Add(attest.Call{Request: req, Result: res})
		}
		return f.run(cmd, args)
	}
	s.addFlags(cmd)
	return cmd
}

// A verifier has the flag of a command that reads a bundle: the path of the public key.
type verifier struct{ key string }

func (v *verifier) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&v.key, "key", "", "the signer's public key's `file`")
	_ = cmd.MarkFlagRequired("key")
}

// verify returns the calls of the bundle at path. If the bundle is refused, it prints why and returns an
// [exitCode].
func (v *verifier) verify(path string) ([]attest.Call, ed25519.PublicKey, error) {
	key, err := attest.ReadPublicKey(v.key)
	if err != nil {
		return nil, nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	calls, err := attest.Verify(file, key)
	if _, refused := errors.AsType[*attest.Error](err); refused {
		fmt.Fprintln(os.Stderr, "refused:", printable(err.Error()))
		err = exitCode(exitRefused)
	}
	return calls, key, err
}

func verifyCommand() *cobra.Command {
	var v verifier
	cmd := &cobra.Command{
		Use:   "verify BUNDLE",
		Short: "Check a bundle's signatures, receipts and chains, offline",
		Long:  "Check a bundle's signatures, receipts and chains, offline, and list its calls.\n\nThe exit code is 1 if it is refused.",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			calls, key, err := v.verify(args[0])
			if err != nil {
				return err
			}
			for i := range calls {
				fmt.Println(callLine(i+1, &calls[i]) + originNote(calls, calls[i].Result.Record.Origin))
			}
			fmt.Printf("verified: %d signed by key %.16s\n", len(calls), attest.KeyID(key))
			return nil
		},
	}
	v.addFlags(cmd)
	return cmd
}

// callLine describes one call of a bundle in a line.
func callLine(index int, call *attest.Call) string {
	res := &call.Result
	where := "fresh"
	if rec := res.Record; rec.Sequence > 0 {
		where = fmt.Sprintf("session %.12s #%d", rec.SessionSHA256, rec.Sequence)
	}
	line := fmt.Sprintf("%d  %s  %s  %s  %s  record %.12s", index, res.RequestID, where, res.Isolation, res.Outcome, res.Record.SHA256)
	if rewind := call.Request.Rewind; rewind != nil {
		line += fmt.Sprint("  rewind to #", rewind.ToSequence)
	}
	return printable(line)
}

// originNote returns what to add to a call's line if its session is a fork.
func originNote(calls []attest.Call, origin sandbox.Origin) string {
	if origin.Sequence == 0 {
		return ""
	}
	note := printable(fmt.Sprintf("  forked from %.12s #%d", origin.SessionSHA256, origin.Sequence))
	if !slices.ContainsFunc(calls, func(call attest.Call) bool { return call.Result.Record.SHA256 == origin.SHA256 }) {
		note += ", which is not in the bundle"
	}
	return note
}
