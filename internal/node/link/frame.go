package link

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
)

// A frame is a byte for its kind, three for its size, and its payload. A caller begins
// with a hello. What may follow, and nothing else:
//
//	caller:   watch
//	answerer: health, testimony, counts and beats, for ever; other kinds are skipped
//
//	caller:   offer
//	answerer: decline, or accept
//	caller:   commit, without which the offer has no effect
//	both:     data, then at most one end, then one close or reset
//
//	caller:   loans
//	both:     package loan's messages, for ever
//
// After a decline, or once both have closed, the caller may make another offer.
type kind byte

// The kinds of frame. The numbers never change.
const (
	frameHello kind = iota + 1
	frameWatch
	frameHealth
	frameTestimony
	frameBeat
	frameOffer
	frameDecline
	frameAccept
	frameCommit
	frameData
	frameEnd
	frameClose
	frameReset
	frameCounts
	frameLoans
)

const (
	frameHeadSize = 4
	maxHelloSize  = 8 << 10
	offerVersion  = 1
	maxOfferSize  = 1 + handoff.MaxSize
)

var errProtocol = errors.New("it broke the links' protocol")

// hello is a caller's first frame, as JSON.
type hello struct {
	Site string `json:"site"`
	From string `json:"from"`
	To   string `json:"to"`
	// Port is the one that the caller listens on.
	Port uint16 `json:"port"`
}

// line is an authenticated connection. One goroutine may read while another writes.
type line struct {
	*tls.Conn
	head [frameHeadSize]byte
}

// cut closes the line with no farewell, which could block.
func (ln *line) cut() { _ = ln.NetConn().Close() }

func putHead(frame []byte, k kind) {
	binary.BigEndian.PutUint32(frame, uint32(k)<<24|uint32(len(frame)-frameHeadSize))
}

func (ln *line) send(k kind, payload []byte) error {
	frame := append(make([]byte, frameHeadSize, frameHeadSize+len(payload)), payload...)
	putHead(frame, k)
	_, err := ln.Write(frame)
	return err
}

// next reads a frame's head. Its payload is the caller's to read.
func (ln *line) next() (k kind, size int, err error) {
	_, err = io.ReadFull(ln, ln.head[:])
	return kind(ln.head[0]), int(binary.BigEndian.Uint32(ln.head[:]) & (1<<24 - 1)), err
}

// receive reads a frame whose payload has at most limit bytes.
func (ln *line) receive(limit int) (kind, []byte, error) {
	k, size, err := ln.next()
	if err != nil {
		return 0, nil, err
	}
	if size > limit {
		return 0, nil, errProtocol
	}
	payload := make([]byte, size)
	_, err = io.ReadFull(ln, payload)
	return k, payload, err
}

// encodeOffer returns the payload that describes a client's connection.
func encodeOffer(note handoff.Note) []byte {
	note.Ticket = 0
	return note.Append([]byte{offerVersion})
}

// parseOffer returns a note that is fit for ingress, and refers to payload. Whatever
// the peer says, the connection counts as forwarded.
func parseOffer(payload []byte) (handoff.Note, bool) {
	if len(payload) == 0 || len(payload) > maxOfferSize || payload[0] != offerVersion {
		return handoff.Note{}, false
	}
	note, ok := handoff.Parse(payload[1:])
	host, valid := message.AppendHost(nil, note.Host)
	if !ok || !valid || !bytes.Equal(host, note.Host) || len(note.Buffered) > message.MaxHead ||
		note.Kind == handoff.Secure && len(note.Buffered) > 0 {
		return handoff.Note{}, false
	}
	note.Ticket, note.Peer.Forwarded = 0, true
	return note, true
}
