package sock

import (
	"crypto/tls"
	"time"
)

// Linger discards input for lingerTotal, or until a pause of lingerPause.
const (
	lingerTotal = 30 * time.Second
	lingerPause = 2 * time.Second
)

// Stream is a connection, with or without TLS, whose reads never wait. A reader
// that meets ErrWouldBlock can give up its buffer before it calls AwaitRead.
type Stream struct {
	*Conn
	// TLS is nil on a plain connection.
	TLS *tls.Conn
}

// NewStream wraps c. A TLS connection over c must have finished its handshake.
func NewStream(c *Conn, secure *tls.Conn) Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.polled, c.borrows = true, secure == nil; secure != nil {
		c.hold(tlsMemory)
	}
	return Stream{Conn: c, TLS: secure}
}

// Read returns what has arrived, or ErrWouldBlock.
func (s Stream) Read(p []byte) (int, error) {
	if s.TLS == nil {
		return s.Conn.Read(p)
	}
	n, err := s.TLS.Read(p)
	if n > 0 {
		return n, nil // the error, if any, comes again
	}
	return 0, err
}

// Write sends all of p.
func (s Stream) Write(p []byte) (int, error) {
	if s.TLS == nil {
		return s.Conn.Write(p)
	}
	return s.TLS.Write(p)
}

// CloseWrite tells the peer, at both layers, that nothing more will be sent.
func (s Stream) CloseWrite() error {
	if s.TLS != nil {
		if err := s.TLS.CloseWrite(); err != nil {
			return err
		}
	}
	return s.Conn.CloseWrite()
}

// Close closes both layers. Unlike Conn.Close, it may wait on the peer.
func (s Stream) Close() error {
	if s.TLS == nil {
		return s.Conn.Close()
	}
	s.SetWriteStall(0) // so that the deadline which TLS sets for its farewell holds
	return s.TLS.Close()
}

// discarded is written by the kernel for any connection, and never read.
var discarded [64 << 10]byte

// Linger closes a connection whose peer may still be sending. Closing with input
// unread would reset it, and the peer might lose the end of what it was sent.
// It discards about so many bytes at most.
func (s Stream) Linger(most int64) {
	if s.CloseWrite() == nil {
		s.polled, s.borrows = false, true
		for until := time.Now().Add(lingerTotal); most > 0 && time.Now().Before(until); {
			s.ReadWithin(lingerPause)
			n, err := s.Conn.Read(discarded[:]) // there is no need to decrypt it
			if err != nil {
				break
			}
			most -= int64(n)
		}
	}
	_ = s.Conn.Close()
}
