package protocol

import (
	"encoding/binary"
	"errors"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// replyPrefix is the length of the ticket and the size that come before each message.
const replyPrefix = 8 + 4

// EncodeReplies packs the answers among a resume's replies into one blob. It leaves out the approved calls.
func EncodeReplies(replies []sandbox.Reply) (blob []byte) {
	for _, reply := range replies {
		if !reply.Approved {
			blob = binary.BigEndian.AppendUint64(blob, reply.Ticket)
			blob = binary.BigEndian.AppendUint32(blob, uint32(len(reply.Message)))
			blob = append(blob, reply.Message...)
		}
	}
	return blob
}

// DecodeReplies is the inverse of [EncodeReplies].
func DecodeReplies(blob []byte) (replies []sandbox.Reply, _ error) {
	for len(blob) > 0 {
		if len(blob) < replyPrefix || uint64(binary.BigEndian.Uint32(blob[8:])) > uint64(len(blob)-replyPrefix) {
			return nil, errors.New("a malformed reply")
		}
		end := replyPrefix + int(binary.BigEndian.Uint32(blob[8:]))
		replies = append(replies, sandbox.Reply{Ticket: binary.BigEndian.Uint64(blob), Message: blob[replyPrefix:end]})
		blob = blob[end:]
	}
	return replies, nil
}
