package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"
	"time"
)

const (
	// firstByteTimeout is how long a client has to begin.
	firstByteTimeout = 10 * time.Second
	// handshakeRecord is the first byte of TLS, and of no HTTP method.
	handshakeRecord = 0x16
)

// Listener takes both TLS and plain text on one TCP listener. Its Accept returns a
// *tls.Conn for a client that begins a handshake. A silent client delays no other.
func Listener(inner net.Listener, config *tls.Config) net.Listener {
	l := &listener{Listener: inner, config: config, sorted: make(chan accepted)}
	l.open, l.stop = context.WithCancel(context.Background())
	go l.run()
	return l
}

type listener struct {
	net.Listener
	config *tls.Config
	sorted chan accepted
	open   context.Context
	stop   context.CancelFunc
}

type accepted struct {
	conn net.Conn
	err  error
}

func (l *listener) run() {
	for l.open.Err() == nil {
		if conn, err := l.Listener.Accept(); err != nil {
			l.deliver(accepted{err: err}) // the caller's back-off paces this loop
		} else {
			go l.sort(conn.(*net.TCPConn))
		}
	}
}

func (l *listener) sort(tcp *net.TCPConn) {
	var conn net.Conn = tcp
	first, err := peek(tcp)
	if first == handshakeRecord {
		conn = tls.Server(tcp, l.config)
	}
	if err != nil || !l.deliver(accepted{conn: conn}) {
		_ = tcp.Close()
	}
}

// peek returns the first byte, and leaves it to be read. It is 0 at the end of the stream.
func peek(conn *net.TCPConn) (byte, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var first [1]byte
	_ = conn.SetReadDeadline(time.Now().Add(firstByteTimeout)) // fails only as the read then does
	err = raw.Read(func(fd uintptr) bool {
		_, _, err := syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN)
	})
	return first[0], errors.Join(err, conn.SetReadDeadline(time.Time{}))
}

func (l *listener) deliver(a accepted) bool {
	select {
	case l.sorted <- a:
		return true
	case <-l.open.Done():
		return false
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case a := <-l.sorted:
		return a.conn, a.err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.stop()
	return l.Listener.Close()
}
