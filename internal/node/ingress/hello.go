package ingress

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
)

var (
	errIncomplete = errors.New("the ClientHello has not all arrived")
	errNotTLS     = errors.New("not TLS")
	errFound      = errors.New("found the server name")
)

// serverName returns the name that the ClientHello at the start of data asks for,
// and whether it is a CA's, for TLS-ALPN-01.
// crypto/tls reads it, as it will again in the worker, so the two cannot disagree.
func serverName(data []byte) (name string, validating bool, err error) {
	if data[0] != handshakeRecord {
		return "", false, errNotTLS
	}
	if err := whole(data); err != nil {
		return "", false, err
	}
	err = tls.Server(peeked{reader: bytes.NewReader(data)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name, validating = hello.ServerName, slices.Equal(hello.SupportedProtos, []string{"acme-tls/1"})
			return nil, errFound
		},
	}).Handshake()
	if errors.Is(err, errFound) {
		return name, validating, nil
	}
	return "", false, err
}

const (
	handshakeRecord = 22
	// maxRecords is how many TLS records a ClientHello may be split over.
	maxRecords = 4096
)

var errBadRecords = errors.New("the ClientHello is in records that are malformed or too many")

// whole returns nil once the first handshake message has all arrived. It reads only
// lengths, so a ClientHello that trickles in is parsed once and not for each piece.
func whole(data []byte) error {
	const recordHeader, messageHeader, maxRecord = 5, 4, 16 << 10
	header, arrived := make([]byte, 0, messageHeader), 0
	for range maxRecords {
		if len(data) < recordHeader {
			return errIncomplete
		}
		size := int(binary.BigEndian.Uint16(data[3:]))
		if data[0] != handshakeRecord || data[1] != 3 || size == 0 || size > maxRecord {
			return errBadRecords
		}
		if data = data[recordHeader:]; len(data) < size {
			return errIncomplete
		}
		header = append(header, data[:min(size, messageHeader-len(header))]...)
		if arrived += size; len(header) == messageHeader && arrived >= messageHeader+int(binary.BigEndian.Uint32(header)&0xffffff) {
			return nil
		}
		data = data[size:]
	}
	return errBadRecords
}

// peeked is a connection that reads from memory and writes to nowhere.
type peeked struct {
	net.Conn
	reader io.Reader
}

func (p peeked) Read(b []byte) (int, error) { return p.reader.Read(b) }
func (peeked) Write(b []byte) (int, error)  { return len(b), nil }

// The TLS alerts that ingress sends. It needs no key for them.
const (
	alertDecodeError      = 50
	alertInternalError    = 80
	alertUnrecognisedName = 112
)

func alert(description byte) []byte { return []byte{21, 3, 3, 0, 2, 2, description} }
