package server

import (
	"context"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/picture"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func (s service) ScalePicture(ctx context.Context, msg *pb.ScalePictureRequest) (*pb.ScalePictureResponse, error) {
	return answer(ctx, msg, func(c *call) (*pb.ScalePictureResponse, error) {
		original, isPicture := picture.Read(msg.GetData())
		if !isPicture {
			return nil, sandbox.Refuse(sandbox.ReasonRequest, "that is not a whole PNG, JPEG or GIF file")
		}
		if err := original.CheckSize(); err != nil {
			return nil, &sandbox.Refusal{Reason: sandbox.ReasonRequest, Err: err}
		}
		share := admit.CallerShare(c.caller.Name)
		if msg.GetUser() != "" {
			share = admit.SessionShare(c.caller.Name, msg.GetUser(), "")
		}
		if err := s.assign(ctx, c, share); err != nil {
			return nil, err
		}
		// A decoder cannot be made to yield, so pictures have a gate of their own and never hold a cell's processor.
		slot, err := s.scaling.Acquire(ctx, share)
		if err != nil {
			return nil, err
		}
		defer slot.Release()
		if err := admit.Reserve(ctx, original.ScaleBytes(), admit.BeforeCode); err != nil {
			return nil, err
		}
		scaled, err := original.Scale(ctx)
		if err != nil {
			return nil, &sandbox.Refusal{Reason: sandbox.ReasonRequest, Err: err}
		}
		return &pb.ScalePictureResponse{MimeType: scaled.MIMEType, Data: scaled.Data}, nil
	})
}
