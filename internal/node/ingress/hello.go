package ingress

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
)

var (
	errIncomplete = errors.New("the ClientHello has not all arrived")
	errNotTLS     = errors.New("not TLS")
	errFound      = errors.New("found the server name")
)

// serverName returns the name that the ClientHello at the start of data asks for.
// crypto/tls reads it, as it will again in the worker, so the two cannot disagree.
func serverName(data []byte) (name string, err error) {
	const handshakeRecord = 22
	if data[0] != handshakeRecord {
		return "", errNotTLS
	}
	err = tls.Server(peeked{reader: bytes.NewReader(data)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = hello.ServerName
			return nil, errFound
		},
	}).Handshake()
	switch {
	case errors.Is(err, errFound):
		return name, nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "", errIncomplete
	}
	return "", err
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
