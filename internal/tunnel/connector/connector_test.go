package connector

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/tunnel"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestWhereNodesAreDialled(t *testing.T) {
	c := New(Options{ControlHosts: []string{"control.test", "::1"}, Addresses: map[string]string{"host": "[::2]", "both": "lb.test:1"}})
	own := []string{"192.0.2.1:443"}
	got := c.nodes([]wire.TunnelNode{
		{Name: "own", Addresses: own, Port: 8}, {Name: "none", Port: 8}, {Name: "host", Addresses: own, Port: 8}, {Name: "both", Port: 8},
	})
	if want := "[{own [192.0.2.1:443]  false} {none [control.test:8 [::1]:8]  false} {host [[::2]:8]  false} {both [lb.test:1]  false}]"; fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}
}

func TestNodesThatALostControlForgetsAreKept(t *testing.T) {
	c := New(Options{})
	defer c.dialer.Stop(t.Context())
	a, b := wire.TunnelNode{Name: "a", Key: "a"}, wire.TunnelNode{Name: "b", Key: "b"}
	for i, step := range []struct {
		store  string
		nodes  []wire.TunnelNode
		strays int
	}{{"old", []wire.TunnelNode{a, b}, 0}, {"new", nil, 2}, {"new", []wire.TunnelNode{a}, 1}, {"new", []wire.TunnelNode{b}, 0}} {
		if testkit.Check(t, c.take(&wire.TunnelNodes{Store: step.store, Nodes: step.nodes})); len(c.strays) != step.strays {
			t.Errorf("after list %d, it keeps %v", i, c.strays)
		}
	}
}

type deadControl struct{}

func (deadControl) TunnelNodes(context.Context, string, time.Duration) (*wire.TunnelNodes, error) {
	return nil, errors.New("it is down")
}

func TestNodesRefusalCountsWhileControlIsDown(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	hub, err := tunnel.NewHub(tunnel.HubOptions{Key: key, Authority: func(string) (tunnel.Name, error) { return tunnel.Name{}, errors.New("revoked") }})
	testkit.Check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go hub.Serve(conn)
		}
	}()

	options := Options{DialerOptions: tunnel.DialerOptions{Token: "bh_a"}, Control: deadControl{}, Data: t.TempDir()}
	c := New(options)
	testkit.Check(t, c.save(&wire.TunnelNodes{Tag: "1", Nodes: []wire.TunnelNode{{Addresses: []string{listener.Addr().String()}, Key: tunnel.KeyText(key)}}}))
	if options.Token = "bh_b"; New(options).load() != nil {
		t.Error("another token has its list")
	}
	ready := httptest.NewRecorder()
	if c.Handler().ServeHTTP(ready, httptest.NewRequest(http.MethodGet, "/readyz", nil)); ready.Code != http.StatusServiceUnavailable {
		t.Errorf("with no node, /readyz is %d", ready.Code)
	}
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	if err := c.Run(ctx); err == nil || !strings.Contains(err.Error(), "the nodes refused the token") {
		t.Errorf("it ended with %v", err)
	}
}
