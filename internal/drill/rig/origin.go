package rig

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"

	"golang.org/x/time/rate"
)

// StallPath is where the origin answers nothing until it has recovered.
const StallPath = "/slow"

// Origin answers each request with 1 KiB that holds its host and its client's address,
// as the proxy gave them, so that a client can tell its own answer from any other.
type Origin struct {
	Address string
	// Recover ends the stall at StallPath, for good.
	Recover func()
	server  *http.Server
	// limits has a *rate.Limiter for each source address that has a capacity.
	limits sync.Map
}

// StartOrigin listens on a free port of loopback.
func StartOrigin() (*Origin, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	recovered := make(chan struct{})
	o := &Origin{Address: listener.Addr().String(), Recover: sync.OnceFunc(func() { close(recovered) })}
	o.server = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		source, _ := netip.ParseAddrPort(r.RemoteAddr)
		if limit, ok := o.limits.Load(source.Addr()); ok && !limit.(*rate.Limiter).Allow() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if r.URL.Path == StallPath {
			select {
			case <-recovered:
			case <-r.Context().Done():
			}
		}
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, answerFor(r.Host, r.Header.Get("X-Forwarded-For"))) // the client checks it
	})}
	go func() { _ = o.server.Serve(listener) }()
	return o, nil
}

// Limit gives one node a capacity that is real, though all nodes share this machine's
// cores: of its requests, those past so many a second get 503. It may be half a second ahead.
func (o *Origin) Limit(node *Server, perSecond int) {
	o.limits.Store(node.IP, rate.NewLimiter(rate.Limit(perSecond), perSecond/2))
}

func answerFor(host, client string) string { return fmt.Sprintf("%-1024s", host+" for "+client) }

// Close drops every connection.
func (o *Origin) Close() { _ = o.server.Close() }
