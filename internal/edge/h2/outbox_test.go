package h2

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestABodyStartsAgainOnlyWhileAllOfItIsKept(t *testing.T) {
	for name, c := range map[string]struct {
		size           int
		settled, again bool
	}{
		"at the limit":   {size: maxReplay, again: true},
		"past the limit": {size: maxReplay + 1},
		"settled":        {size: 1, settled: true},
	} {
		t.Run(name, func(t *testing.T) {
			o, text, written := newOutbox(), strings.Repeat("u", c.size), make(chan error)
			var first, second http.Request
			if o.attach(&first); c.settled {
				o.settle()
			}
			go func() { written <- o.write([]byte(text)) }()
			_, err := io.ReadFull(first.Body, make([]byte, c.size))
			testkit.Check(t, err)
			testkit.Check(t, testkit.Receive(t, "the write", written))
			o.finish(http.Header{"X-Sum": {"1"}})
			if o.attach(&second) != c.again {
				t.Fatalf("starting again should be %v", c.again)
			}
			if !c.again {
				return
			}
			if _, err := io.ReadAll(first.Body); err == nil {
				t.Error("the first attempt can still end its body")
			}
			if got, err := io.ReadAll(second.Body); err != nil || string(got) != text || second.Trailer.Get("X-Sum") != "1" {
				t.Errorf("the second attempt got %d bytes, %v, %v", len(got), second.Trailer, err)
			}
		})
	}
}

func TestAWriteThatNobodyWillReadFails(t *testing.T) {
	for name, end := range map[string]func(*outbox, io.Closer){
		"aborted": func(o *outbox, _ io.Closer) { o.abort(io.ErrNoProgress) },
		"closed for good": func(o *outbox, body io.Closer) {
			_ = body.Close()
			o.settle()
		},
	} {
		o, written := newOutbox(), make(chan error)
		var request http.Request
		o.attach(&request)
		go func() { written <- o.write([]byte("up")) }()
		if end(o, request.Body); testkit.Receive(t, name, written) == nil {
			t.Errorf("%s: the write succeeded", name)
		}
	}
}
