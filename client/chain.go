package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file checks that a session's records form one unbroken chain. Its unexported methods need the
// session's turn, unless the session has not been returned to the caller yet.

// maxPage is the most records that a daemon returns at once.
const maxPage = 1000

// Records returns the session's chain, checked from its first record to the latest
// that this client has seen.
func (s *Session) Records(ctx context.Context) ([]sandbox.Record, error) {
	if err := s.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer s.endTurn()
	return s.recordsAfter(ctx, s.start)
}

// Extends checks that the chain, as far as this client has seen it, goes through a checkpoint. If it does
// not, the error is a [*record.Error]. See [SessionOptions.Checkpoint].
func (s *Session) Extends(ctx context.Context, checkpoint record.Chain) error {
	if err := s.takeTurn(ctx); err != nil {
		return err
	}
	defer s.endTurn()
	return s.extends(ctx, checkpoint)
}

func (s *Session) extends(ctx context.Context, checkpoint record.Chain) error {
	switch {
	case checkpoint.SessionSHA256 != s.start.SessionSHA256:
		return &record.Error{
			Check:  record.CheckChain,
			Detail: "the checkpoint is of another session, which may have expired or been closed",
		}
	case checkpoint.Sequence > s.chain.Sequence:
		return &record.Error{
			Check:  record.CheckChain,
			Detail: fmt.Sprintf("the chain ends at record %d, before the checkpoint", s.chain.Sequence),
		}
	case checkpoint.Sequence == 0:
		checkpoint = s.start
	}
	return s.walkToLatest(ctx, checkpoint, nil)
}

// rejoin takes the daemon's latest record as the chain's end, and checks the links that lead to it from a
// checkpoint, or else from the start. latest is nil for an empty chain.
func (s *Session) rejoin(ctx context.Context, latest *pb.Record, checkpoint record.Chain) error {
	if latest != nil {
		rec := protoconv.DecodeRecord(latest)
		if err := s.chain.Holds(rec); err != nil {
			return err
		}
		s.chain = record.After(rec)
	}
	return s.extends(ctx, cmp.Or(checkpoint, s.start))
}

// advance appends a new record to the chain, after fetching any that other clients added before it.
func (s *Session) advance(ctx context.Context, rec sandbox.Record) error {
	if err := s.catchUp(ctx, &s.chain, rec.Sequence-1, nil); err != nil {
		return err
	}
	return s.chain.Append(rec)
}

// checkInChain checks that a verified record, old or new, is a link of the chain.
func (s *Session) checkInChain(ctx context.Context, rec sandbox.Record) error {
	if rec.Sequence > s.chain.Sequence {
		return s.advance(ctx, rec)
	}
	if s.checked[rec.Sequence] == rec.SHA256 {
		return nil
	}
	_, err := s.recordsAfter(ctx, record.After(rec))
	return err
}

// recordsAfter returns the records that lead from an earlier point of the chain to its end.
func (s *Session) recordsAfter(ctx context.Context, from record.Chain) ([]sandbox.Record, error) {
	var all []sandbox.Record
	if err := s.walkToLatest(ctx, from, func(rec sandbox.Record) { all = append(all, rec) }); err != nil {
		return nil, err
	}
	for _, rec := range all {
		s.checked[rec.Sequence] = rec.SHA256
	}
	return all, nil
}

// walkToLatest checks that the links after from lead to the latest record that this client has seen. It
// passes each record to each, which may be nil.
func (s *Session) walkToLatest(ctx context.Context, from record.Chain, each func(sandbox.Record)) error {
	if err := s.catchUp(ctx, &from, s.chain.Sequence, each); err != nil {
		return err
	}
	if from != s.chain {
		return &record.Error{Check: record.CheckChain, Detail: "the chain does not lead to the newest record"}
	}
	return nil
}

// catchUp fetches and checks the records from chain's end to the given sequence, and appends them to
// chain.
func (s *Session) catchUp(ctx context.Context, chain *record.Chain, to uint64, each func(sandbox.Record)) error {
	for chain.Sequence < to {
		page, _, err := ask(ctx, s.client, s.client.rpc.ListRecords, &pb.ListRecordsRequest{
			Protocol:      protoconv.Protocol,
			SessionId:     s.id,
			AfterSequence: chain.Sequence,
			Limit:         uint32(min(to-chain.Sequence, maxPage)),
		})
		if refusal, ok := errors.AsType[*sandbox.Refusal](err); ok {
			// A refusal would tell the caller that its code never ran, when only this fetch was refused.
			err = refusal.Err
		}
		if err != nil {
			return fmt.Errorf("fetching records: %w", err)
		}
		if len(page.GetRecords()) == 0 {
			return &record.Error{Check: record.CheckChain, Detail: fmt.Sprintf("record %d is missing", chain.Sequence+1)}
		}
		for _, rec := range protoconv.Map(page.GetRecords(), protoconv.DecodeRecord) {
			if err := chain.Append(rec); err != nil {
				return err
			}
			if each != nil {
				each(rec)
			}
		}
	}
	return nil
}
