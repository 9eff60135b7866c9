package probe

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// timeout bounds a probe.
const timeout = maxSilent * Every

var (
	errNotReady = errors.New("it says that it is not ready")
	errSilent   = errors.New("it does not answer")
	errNoProbe  = errors.New("it has no address to probe")
)

// result is what one probe found.
type result struct {
	// number is the probe's place in its address's order.
	number  int
	outcome outcome
	err     error
	// via is where the node answered, and sealed its reading.
	via    string
	sealed []byte
}

// soundAny probes a node at several addresses at once, and returns the first answer from it.
func soundAny(ctx context.Context, addresses []string, node string) result {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if len(addresses) == 1 {
		return sound(ctx, addresses[0], node)
	}
	results := make(chan result, len(addresses))
	for _, address := range addresses {
		go func() { results <- sound(ctx, address, node) }()
	}
	mildest := result{outcome: failed, err: errNoProbe}
	for range addresses {
		r := <-results
		if r.via != "" {
			return r
		}
		if r.outcome >= mildest.outcome {
			mildest = r
		}
		if r.outcome == otherNode {
			// The load balancer's word must not wait long for a private address that cannot be reached.
			time.AfterFunc(Every, cancel)
		}
	}
	return mildest
}

func sound(ctx context.Context, address, node string) result {
	sounding, err := wire.Sound(ctx, address, node)
	switch {
	case err == nil && sounding.Ready:
		return result{outcome: ready, via: address, sealed: sounding.Sealed}
	case err == nil:
		return result{outcome: notReady, err: errNotReady, via: address}
	case errors.Is(err, wire.ErrOtherNode):
		return result{outcome: otherNode, err: err}
	case ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded):
		return result{outcome: timedOut, err: errSilent}
	case exhausted(err):
		return result{outcome: unsent, err: err}
	}
	return result{outcome: failed, err: err}
}

func exhausted(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.EMFILE || errno == syscall.ENFILE || errno == syscall.ENOBUFS || errno == syscall.ENOMEM
}

// routable reports whether this machine has a route to any of the addresses. It sends nothing.
func routable(addresses []string) bool {
	for _, address := range addresses {
		to, err := netip.ParseAddrPort(address)
		if err != nil {
			return true
		}
		conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
		if err == nil {
			_ = conn.Close()
		}
		if err == nil || exhausted(err) {
			return true
		}
	}
	return false
}
