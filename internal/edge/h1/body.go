package h1

import (
	"bytes"
	"errors"
	"io"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

const (
	maxChunkLine = 4 << 10
	maxTrailer   = 32 << 10
)

type bodyState uint8

const (
	counted    bodyState = iota // left bytes remain
	untilClose                  // the body ends with the connection
	chunkSize
	chunkData // left bytes remain in this chunk
	chunkEnd
	trailerSection
)

// body reads one message's body out of a reader.
type body struct {
	in    *reader
	state bodyState
	left  int64
	// padding is how far chunk framing has outrun the data that it frames.
	padding int64
	// searched is how much of the unread input is known not to end a line or trailer.
	searched int
	trailer  message.Header
	// done is set once the last byte has left the reader. Other goroutines read it.
	done atomic.Bool
}

func (b *body) reset(in *reader, f framing) {
	b.in, b.left, b.padding, b.searched, b.trailer = in, f.length, 0, 0, nil
	switch {
	case f.chunked:
		b.state = chunkSize
	case f.length == message.UnknownLength:
		b.state = untilClose
	default:
		b.state = counted
	}
	b.done.Store(b.state == counted && b.left == 0)
}

// Trailer implements message.Body.
func (b *body) Trailer() message.Header { return b.trailer }

// Next implements message.Body. Bad framing is reported as a *message.Failure.
func (b *body) Next(wait bool) ([]byte, error) {
	for !b.done.Load() {
		piece, progress, failure := b.step(b.in.unread())
		if failure != nil {
			return nil, failure
		}
		if piece != nil {
			return piece, nil
		}
		if progress {
			continue
		}
		if err := b.in.fill(wait); errors.Is(err, io.EOF) && b.state == untilClose {
			b.done.Store(true)
		} else if errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
	}
	return nil, io.EOF
}

// step consumes the next element of the body, if it is all in unread.
func (b *body) step(unread []byte) (piece []byte, progress bool, failure *message.Failure) {
	if len(unread) == 0 {
		return nil, false, nil
	}
	switch b.state {
	case untilClose:
		return b.in.take(len(unread)), true, nil
	case counted, chunkData:
		piece = b.in.take(int(min(int64(len(unread)), b.left)))
		if b.left -= int64(len(piece)); b.left == 0 {
			b.done.Store(b.state == counted)
			b.state = chunkEnd
		}
		return piece, true, nil
	case chunkEnd:
		if unread[0] != '\r' || len(unread) > 1 && unread[1] != '\n' {
			return nil, false, malformed("a chunk must end in CRLF")
		}
		if progress = len(unread) >= 2; progress {
			b.in.take(2)
			b.state = chunkSize
		}
	case chunkSize:
		progress, failure = b.readChunkSize(unread)
	case trailerSection:
		progress, failure = b.readTrailer(unread)
	}
	return nil, progress, failure
}

func (b *body) readChunkSize(unread []byte) (bool, *message.Failure) {
	line, rest, crlf := cutLine(unread)
	if len(unread)-len(rest) > maxChunkLine {
		return false, malformed("a chunk's size line is over 4 KiB")
	}
	if rest == nil {
		return false, nil
	}
	digits, extension, extended := bytes.Cut(line, []byte(";"))
	if extended {
		digits = bytes.TrimRight(digits, " \t")
	}
	size, ok := parseLength(digits, 16)
	if !ok || !crlf || len(digits) > 16 || extended && !validValue(extension) {
		return false, malformed("a chunk must start with its size and CRLF")
	}
	if b.padding = max(b.padding+int64(len(line)-len(digits))-min(size, maxChunkLine), 0); b.padding > message.MaxHead {
		return false, malformed("chunk extensions outweigh the data")
	}
	b.in.take(len(unread) - len(rest))
	if b.left, b.state = size, chunkData; size == 0 {
		b.state = trailerSection
	}
	return true, nil
}

func (b *body) readTrailer(unread []byte) (bool, *message.Failure) {
	end := len("\r\n")
	if unread[0] == '\n' {
		return false, malformed("lines must end in CRLF")
	}
	if !bytes.HasPrefix(unread, []byte("\r\n")) {
		if end = headEnd(unread, b.searched); end > maxTrailer || end < 0 && len(unread) > maxTrailer {
			return false, message.Refusal(message.HeadTooLarge, "the trailer is over 32 KiB")
		}
		if b.searched = len(unread); end < 0 {
			return false, nil
		}
	}
	trailer, failure := parseFields(nil, b.in.take(end), true)
	b.trailer = trailer.Trailers()
	b.done.Store(failure == nil)
	return true, failure
}
