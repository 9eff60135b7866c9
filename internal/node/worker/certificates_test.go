package worker

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509/pkix"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func guarded(clients *testkit.Authority) tenant.Document {
	document := answering()
	document.TLS = &tenant.TLSPolicy{ClientCertificates: &tenant.ClientCertificates{CA: clients.Cert}}
	return document
}

// validate makes a CA's handshake for TLS-ALPN-01.
func (r *rig) validate(host string) (*tls.Conn, error) {
	theirs, fd := testkit.Connection(r.t)
	testkit.Check(r.t, unix.SetNonblock(fd, true))
	r.place(handoff.Note{Kind: handoff.Secure, Host: []byte(host), Peer: message.Peer{Addr: netip.AddrPortFrom(someone, 1), Validating: true}}, fd)
	conn := tls.Client(theirs, &tls.Config{ServerName: host, NextProtos: []string{"acme-tls/1"}, InsecureSkipVerify: true})
	return conn, conn.Handshake()
}

func TestChallengesAreAnsweredWhateverTheTenantAllows(t *testing.T) {
	t.Parallel()
	shut := guarded(testkit.NewAuthority(t))
	shut.Limits = &tenant.Limits{RequestsPerSecond: 1}
	r := newRig(t, map[string]tenant.Document{"shut": shut, "open": answering()})
	r.start(0)
	r.Challenges.Write([]wire.Challenge{
		{Host: "shut.rig.test", Type: "http-01", Token: "t1", Answer: "t1.key"},
		{Host: "shut.rig.test", Type: "tls-alpn-01", Token: "t2", Answer: "t2.key"},
	})
	fetch := func(name, token string) string {
		response, err := r.visitor(plain, someone, name).Get("http://" + name + ".rig.test/.well-known/acme-challenge/" + token)
		testkit.Check(t, err)
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return string(text)
	}
	for range 5 {
		same(t, "the token", fetch("shut", "t1"), "t1.key")
	}
	same(t, "the token on another host", fetch("open", "t1"), "ok")
	same(t, "the other kind's token", fetch("shut", "t2") == "t2.key", false)

	conn, err := r.validate("shut.rig.test")
	testkit.Check(t, err)
	leaf, digest := conn.ConnectionState().PeerCertificates[0], sha256.Sum256([]byte("t2.key"))
	same(t, "the proof", slices.ContainsFunc(leaf.Extensions, func(e pkix.Extension) bool { return e.Critical && bytes.HasSuffix(e.Value, digest[:]) }), true)
	_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: open.rig.test\r\n\r\n")
	rest, _ := io.ReadAll(conn)
	same(t, "what the connection serves", string(rest), "")
	again, err := r.validate("shut.rig.test")
	testkit.Check(t, err)
	same(t, "one key", again.ConnectionState().PeerCertificates[0].Equal(leaf), true)
	_, err = r.validate("open.rig.test")
	same(t, "a host with no challenge is refused", err != nil, true)

	r.deaf.Store(true)
	r.rule("shut", inCell(firstCell))
	same(t, "the token, with the tenant in a cell that is down", fetch("shut", "t1"), "t1.key")
	_, err = r.validate("shut.rig.test")
	testkit.Check(t, err)
	r.rule("shut", wire.Ruling{})

	r.Challenges.Write([]wire.Challenge{})
	same(t, "a withdrawn token", fetch("shut", "t1") == "t1.key", false)
	_, err = r.validate("shut.rig.test")
	same(t, "a withdrawn proof is refused", err != nil, true)
}

func TestAClientsCertificateFollowsItsTenantToACell(t *testing.T) {
	t.Parallel()
	clients := testkit.NewAuthority(t)
	r := newRig(t, map[string]tenant.Document{"a": guarded(clients)})
	r.start(0, firstCell)
	var visitors []*visitor
	for _, w := range []way{ways["tls"], ways["h2"]} {
		v := r.visitor(w, someone, "a")
		v.Transport.(*http.Transport).TLSClientConfig.Certificates = []tls.Certificate{clients.Issue(t, "alice").TLS}
		r.served(v, "a", "/")
		visitors = append(visitors, v)
	}
	r.rule("a", inCell(firstCell))
	for _, v := range visitors {
		r.served(v, "a", "/")
		r.served(v, "a", "/")
	}
	same(t, "relays", r.returned.Load(), 2)
}

func TestATrustedProxyCannotStandInForACertificate(t *testing.T) {
	t.Parallel()
	document := guarded(testkit.NewAuthority(t))
	document.Routes[0].HTTPSRedirect = true
	r := newRig(t, map[string]tenant.Document{"a": document})
	r.start(0)
	v := r.visitor(plain, rigsProxy, "a")
	v.header = http.Header{"X-Forwarded-Proto": {"https"}, "X-Forwarded-Client-Cert-Verified": {"true"}}
	same(t, "status", v.ask("a", "/"), "403")
}
