package tunnel

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"time"
)

const (
	// protocol is the ALPN name. It changes only if two releases cannot even say hello.
	protocol = "bulkhead-tunnel/1"
	// version is the newest that this release speaks. The answer names the one in use.
	version = 1
	// helloWithin bounds the handshake, the hello and its answer together.
	helloWithin = 5 * time.Second
	// maxHelloBytes bounds a hello and an answer. It leaves room for fields to come.
	maxHelloBytes = 2048
)

// hello is a connector's first message. Its fields, and an answer's, are only added.
type hello struct {
	Version int    `json:"version"`
	Token   string `json:"token"`
}

type answer struct {
	Version int     `json:"version"`
	Refusal refusal `json:"refusal,omitempty"`
}

// refusal is why a hub turns a connector away.
type refusal string

const (
	refusedToken   refusal = "token"
	refusedFull    refusal = "full"
	refusedVersion refusal = "version"
	refusedLeaving refusal = "leaving"
)

func (r refusal) Error() string {
	switch r {
	case refusedToken:
		return "the node refuses the token: it is revoked, expired or of another fleet, or the node has yet to hear of it"
	case refusedFull:
		return "the node has as many of this tunnel's or this tenant's connectors as it takes; stop one"
	case refusedVersion:
		return "the node does not speak this connector's protocol; run the same release on both"
	case refusedLeaving:
		return "the node is stopping, or its hub is being replaced"
	}
	return "the node refuses the connector, for a reason that this release does not know"
}

var errLongHello = errors.New("the hello is too long")

// encodeMessage returns a hello or an answer as JSON, after two bytes of length.
func encodeMessage(message any) []byte {
	text, _ := json.Marshal(message) // neither type can fail
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(text))), text...)
}

// readMessage reads nothing past the message.
func readMessage(r io.Reader, message any) error {
	var length uint16
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return err
	}
	if length > maxHelloBytes {
		return errLongHello
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return err
	}
	return json.Unmarshal(text, message)
}

// hubTLS shows a key, in a certificate that says nothing else.
func hubTLS(key ed25519.PrivateKey) (*tls.Config, error) {
	if len(key) != ed25519.PrivateKeySize {
		return nil, errors.New("the hub has no key")
	}
	template := new(x509.Certificate)
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		MinVersion:   tls.VersionTLS13, NextProtos: []string{protocol}, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}, err
}

// connectorTLS trusts no authority. Once the handshake has proved that the other side holds
// its key, the connector must know that key before it says anything.
func connectorTLS() *tls.Config {
	return &tls.Config{
		ServerName: ServerName, InsecureSkipVerify: true,
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol}, DynamicRecordSizingDisabled: true,
	}
}

// KeyText returns the public half of a key, as control lists it.
func KeyText(key ed25519.PrivateKey) string {
	return hex.EncodeToString(key.Public().(ed25519.PublicKey))
}

// keyOf returns the KeyText of the hub at the other end of a connection, or "".
func keyOf(conn *tls.Conn) string {
	if state := conn.ConnectionState(); len(state.PeerCertificates) > 0 && state.NegotiatedProtocol == protocol {
		if key, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); ok {
			return hex.EncodeToString(key)
		}
	}
	return ""
}
