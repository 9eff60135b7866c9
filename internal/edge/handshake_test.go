package edge

import (
	"crypto/tls"
	"testing"

	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestAHelloShowsWhetherItResumesAndStaysUnread(t *testing.T) {
	t.Parallel()
	authority := testkit.NewAuthority(t)
	server := &tls.Config{Certificates: []tls.Certificate{authority.Issue(t, "a.test").TLS}}
	client := &tls.Config{ServerName: "a.test", RootCAs: authority.Pool(), ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	for _, want := range []bool{false, true} {
		theirs, fd := testkit.Connection(t)
		ours, err := sock.Adopt(fd)
		testkit.Check(t, err)
		ended := make(chan error)
		go func() {
			_, err := tls.Client(theirs, client).Read(make([]byte, 1)) // which takes the ticket
			ended <- err
		}()
		if got := resumes(ours); got != want {
			t.Errorf("resumes is %t, want %t", got, want)
		}
		_, err = tls.Server(ours, server).Write([]byte("x"))
		testkit.Check(t, err)
		testkit.Check(t, testkit.Receive(t, "the client to end", ended))
		testkit.Check(t, ours.Close())
	}
}
