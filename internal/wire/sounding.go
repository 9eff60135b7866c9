package wire

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// SoundingStart is how a DNS server's probe begins. It goes to the port that clients use for
// plain HTTP, and ingress answers it, so it tests the way that they take.
const SoundingStart = "GET / HTTP/1.1\r\nHost: probe.bulkhead.invalid\r\n"

const nodeHeader = "Bulkhead-Node"

// ErrOtherNode is Sound's error where a different node answers, as behind a load balancer.
var ErrOtherNode = errors.New("another node answers at this address")

// Sounding is a node's answer to a probe.
type Sounding struct {
	// Ready says that it can serve and is not stopping. Being drained makes no difference.
	Ready bool
	// Sealed is its latest Reading, or empty where it has no fresh one.
	Sealed []byte
}

// nodeMark tells nodes apart, and does not show their names.
func nodeMark(name string) string {
	sum := sha256.Sum256([]byte("node " + name))
	return fmt.Sprintf("%x", sum[:8])
}

// Response returns the whole answer of the node with that name.
func (s Sounding) Response(node string) []byte {
	status := "200 OK"
	if !s.Ready {
		status = "503 Service Unavailable"
	}
	const format = "HTTP/1.1 %s\r\n%s: %s\r\nCache-Control: no-store\r\nContent-Type: application/octet-stream\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s"
	return fmt.Appendf(nil, format, status, nodeHeader, nodeMark(node), len(s.Sealed), s.Sealed)
}

// Sound probes a node at one of its Endpoint's addresses, on a new connection.
func Sound(ctx context.Context, address, node string) (Sounding, error) {
	conn, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", address)
	if err != nil {
		return Sounding{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.WriteString(conn, SoundingStart+"Connection: close\r\n\r\n"); err != nil {
		return Sounding{}, err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 2*MaxSealedReading)), nil)
	if err != nil {
		return Sounding{}, errors.Join(ctx.Err(), err)
	}
	defer response.Body.Close()
	switch mark := response.Header.Get(nodeHeader); mark {
	case nodeMark(node):
	case "":
		return earlierSounding(response)
	default:
		return Sounding{}, ErrOtherNode
	}
	sealed, err := io.ReadAll(response.Body)
	return Sounding{Ready: response.StatusCode == http.StatusOK, Sealed: sealed}, err
}

// earlierSounding reads the answer of a release that knows of no probes, and takes them
// for an unknown host.
func earlierSounding(response *http.Response) (Sounding, error) {
	if response.Header.Get("Proxy-Status") == "" {
		return Sounding{}, fmt.Errorf("the answer, %.40q, is not a node's", response.Status)
	}
	return Sounding{Ready: response.StatusCode == http.StatusNotFound}, nil
}
