package probe

import (
	"context"
	"errors"
	"net"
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
	mildest := result{outcome: unroutable, err: errNoProbe}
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
	}
	return result{outcome: blame(err, address), err: err}
}

// blame tells the failures of this machine from those of a node.
func blame(err error, address string) outcome {
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM:
		return unsent
	case syscall.ENETUNREACH, syscall.EAFNOSUPPORT, syscall.EADDRNOTAVAIL:
		if !routable(address) {
			return unroutable
		} else if errno == syscall.EADDRNOTAVAIL { // every port is in use
			return unsent
		}
	}
	return failed
}

// routable reports whether this machine has a route to an address. It sends nothing.
func routable(address string) bool {
	conn, err := net.Dial("udp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
