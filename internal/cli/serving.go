package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/signal"
	"syscall"
)

// untilStopped returns the context of a server, which ends at SIGTERM or SIGINT.
func untilStopped() (context.Context, context.CancelFunc) {
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return ctx, stop
}

func listenForHealth(address listenAddress) (net.Listener, error) {
	listener, err := net.Listen("tcp", string(address))
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s (%w); stop what has the address, or choose another --health", address, errors.Unwrap(err))
	}
	return listener, nil
}
