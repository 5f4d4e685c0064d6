package client

import (
	"context"
	"errors"
	"fmt"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/wire"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const maxPage = 1000

// Records returns the session's chain, checked from its first record to the newest
// that this client has seen.
func (s *Session) Records(ctx context.Context) ([]sandbox.Record, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var all []sandbox.Record
	err := s.reachHead(ctx, record.NewChain(s.id), func(rec sandbox.Record) { all = append(all, rec) })
	if err != nil {
		return nil, err
	}
	return all, nil
}

// confirm checks that an earlier record leads to the newest one.
func (s *Session) confirm(ctx context.Context, earlier sandbox.Record) error {
	return s.reachHead(ctx, record.After(earlier), nil)
}

func (s *Session) reachHead(ctx context.Context, from record.Chain, each func(sandbox.Record)) error {
	if err := s.catchUp(ctx, &from, s.chain.Sequence, each); err != nil {
		return err
	}
	if from != s.chain {
		return &record.Error{Check: record.CheckChain, Detail: "the chain does not lead to the newest record"}
	}
	return nil
}

// catchUp fetches and checks the records from chain's end to the given sequence.
func (s *Session) catchUp(ctx context.Context, chain *record.Chain, to uint64, each func(sandbox.Record)) error {
	for chain.Sequence < to {
		page, _, err := ask(ctx, s.client, s.client.rpc.ListRecords, &pb.ListRecordsRequest{
			Protocol:      wire.Protocol,
			SessionId:     s.id,
			AfterSequence: chain.Sequence,
			Limit:         uint32(min(to-chain.Sequence, maxPage)),
		})
		if refusal, ok := errors.AsType[*sandbox.Refusal](err); ok {
			err = refusal.Err // That this was refused says nothing about the call before it.
		}
		if err != nil {
			return fmt.Errorf("fetching records: %w", err)
		}
		if len(page.GetRecords()) == 0 {
			return &record.Error{Check: record.CheckChain, Detail: fmt.Sprintf("record %d is missing", chain.Sequence+1)}
		}
		for _, rec := range wire.Map(page.GetRecords(), wire.DecodeRecord) {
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
