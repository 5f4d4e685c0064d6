package protoconv

import (
	"time"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// EncodeDescription fills the provider's part of the answer to Describe.
func EncodeDescription(d *sandbox.Description) *pb.DescribeResponse {
	return &pb.DescribeResponse{
		Protocol:  Protocol,
		Provider:  d.Provider,
		Isolation: pb.Isolation(d.Isolation),
		Evidence:  encodeEvidence(d.Evidence),
		Languages: Map(d.Languages, func(l sandbox.Language) pb.Language { return pb.Language(l) }),
		Packages: Map(d.Packages, func(p sandbox.Package) *pb.Package {
			return &pb.Package{Language: pb.Language(p.Language), Name: p.Name, Version: p.Version, Supporting: p.Supporting}
		}),
		Projects:      d.Projects,
		Snapshots:     d.Snapshots,
		Simulators:    Map(d.Simulators, encodeSimulator),
		Deterministic: d.Deterministic,
		Restart:       d.Restart,
		Pauses:        d.Pauses,
		Checkpoints:   d.Checkpoints,
		Limits: &pb.Limits{
			SourceBytes:      uint64(d.Limits.SourceBytes),
			Files:            uint32(d.Limits.Files),
			FileBytes:        uint64(d.Limits.FileBytes),
			OutputBytes:      uint64(d.Limits.OutputBytes),
			DefaultTimeoutMs: uint32(d.Limits.DefaultTimeout.Milliseconds()),
			MaxTimeoutMs:     uint32(d.Limits.MaxTimeout.Milliseconds()),
			MemoryBytes:      uint64(d.Limits.MemoryBytes),
			DiskBytes:        uint64(d.Limits.DiskBytes),
		},
	}
}

// DecodeDescription is the inverse of [EncodeDescription].
func DecodeDescription(msg *pb.DescribeResponse) sandbox.Description {
	limits := msg.GetLimits()
	return sandbox.Description{
		Provider:  msg.GetProvider(),
		Isolation: sandbox.Isolation(msg.GetIsolation()),
		Evidence:  decodeEvidence(msg.GetEvidence()),
		Languages: Map(msg.GetLanguages(), func(l pb.Language) sandbox.Language { return sandbox.Language(l) }),
		Packages: Map(msg.GetPackages(), func(p *pb.Package) sandbox.Package {
			return sandbox.Package{
				Language:   sandbox.Language(p.GetLanguage()),
				Name:       p.GetName(),
				Version:    p.GetVersion(),
				Supporting: p.GetSupporting(),
			}
		}),
		Projects:      msg.GetProjects(),
		Snapshots:     msg.GetSnapshots(),
		Simulators:    Map(msg.GetSimulators(), decodeSimulator),
		Deterministic: msg.GetDeterministic(),
		Restart:       msg.GetRestart(),
		Pauses:        msg.GetPauses(),
		Checkpoints:   msg.GetCheckpoints(),
		Limits: sandbox.Limits{
			SourceBytes:    int64(limits.GetSourceBytes()),
			Files:          int(limits.GetFiles()),
			FileBytes:      int64(limits.GetFileBytes()),
			OutputBytes:    int64(limits.GetOutputBytes()),
			DefaultTimeout: time.Duration(limits.GetDefaultTimeoutMs()) * time.Millisecond,
			MaxTimeout:     time.Duration(limits.GetMaxTimeoutMs()) * time.Millisecond,
			MemoryBytes:    int64(limits.GetMemoryBytes()),
			DiskBytes:      int64(limits.GetDiskBytes()),
		},
	}
}

func encodeEvidence(e sandbox.Evidence) *pb.Evidence {
	return &pb.Evidence{Digest: e.Digest, Facts: e.Facts}
}

func decodeEvidence(e *pb.Evidence) sandbox.Evidence {
	return sandbox.Evidence{Digest: e.GetDigest(), Facts: e.GetFacts()}
}
