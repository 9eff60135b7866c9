package ingress

import (
	"bytes"
	"crypto/tls"
	"errors"
	"strings"
	"testing"
)

// recorder is a connection that keeps what is written to it.
type recorder struct {
	peeked
	written *bytes.Buffer
}

func (r recorder) Write(p []byte) (int, error) { return r.written.Write(p) }

func clientHello(name string, version uint16) []byte {
	conn := recorder{peeked{reader: strings.NewReader("")}, new(bytes.Buffer)}
	_ = tls.Client(conn, &tls.Config{ServerName: name, MaxVersion: version}).Handshake() // nobody answers
	return conn.written.Bytes()
}

func TestServerNameNeedsTheWholeHello(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		hello := clientHello("a.test", version)
		if name, _, err := serverName(hello); name != "a.test" || err != nil {
			t.Errorf("got %q, %v", name, err)
		}
		for size := 1; size < len(hello); size++ {
			if _, _, err := serverName(hello[:size]); !errors.Is(err, errIncomplete) {
				t.Fatalf("%d of %d bytes: %v", size, len(hello), err)
			}
		}
	}
}

// However a hello arrives in pieces, the verdict is the same.
func FuzzServerName(f *testing.F) {
	f.Add(clientHello("a.test", tls.VersionTLS12), uint(40))
	f.Add(append(clientHello("a.test", tls.VersionTLS13), "early data"...), uint(1200))
	f.Add([]byte("GET / HTTP/1.1\r\n"), uint(3))
	f.Fuzz(func(t *testing.T, data []byte, cut uint) {
		if len(data) == 0 {
			return
		}
		name, _, err := serverName(data)
		earlyName, _, earlyErr := serverName(data[:1+cut%uint(len(data))])
		if !errors.Is(earlyErr, errIncomplete) && (earlyName != name || (earlyErr == nil) != (err == nil)) {
			t.Errorf("the start gives %q, %v, and the whole %q, %v", earlyName, earlyErr, name, err)
		}
	})
}
