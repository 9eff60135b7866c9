package webhook

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func openOutbox(t *testing.T, folder, database, url string) *Outbox {
	db, err := store.Open(t.Context(), cmp.Or(database, filepath.Join(folder, "db")), filepath.Join(folder, "key"))
	testkit.Check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return New(db, Receiver{URL: url, Secret: "key"}, slog.New(slog.DiscardHandler))
}

func run(t *testing.T, o *Outbox) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		o.Run(ctx)
	}()
	stop = func() { cancel(); <-ended }
	t.Cleanup(stop)
	return stop
}

func add(t *testing.T, o *Outbox, from, to int) {
	testkit.Check(t, o.store.Write(t.Context(), func(tx *store.Tx) error {
		for i := from; i < to; i++ {
			testkit.Check(t, o.Add(tx, wire.Event{Type: strconv.Itoa(i), Text: "<!here>\n"}))
		}
		return nil
	}))
}

func status(t *testing.T, o *Outbox) (s *wire.WebhookStatus) {
	testkit.Check(t, o.store.Read(t.Context(), func(tx *store.Tx) (err error) {
		s, err = o.Status(tx)
		return err
	}))
	return s
}

func TestEventsOutlastAnOutageAndComeOnceInOrder(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, database string) {
		var up atomic.Bool
		got := make(chan wire.Event, 64)
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			mac := hmac.New(sha256.New, []byte("key"))
			mac.Write(body)
			var event wire.Event
			if !up.Load() || r.Header.Get(SignatureHeader) != fmt.Sprintf("sha256=%x", mac.Sum(nil)) || json.Unmarshal(body, &event) != nil {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			got <- event
		}))
		t.Cleanup(receiver.Close)
		folder := t.TempDir()
		first := openOutbox(t, folder, database, receiver.URL)
		stop := run(t, first)
		add(t, first, 0, 5)
		testkit.Eventually(t, "the failure shows", func() bool { return strings.Contains(status(t, first).LastError, "502") })
		stop()

		up.Store(true)
		for i := range 2 {
			next := openOutbox(t, folder, database, receiver.URL)
			run(t, next)
			add(t, next, 5+5*i, 10+5*i)
		}
		for i := range 15 {
			if event := testkit.Receive(t, "an event", got); event.Type != strconv.Itoa(i) || event.Text != "&lt;!here&gt; " {
				t.Fatalf("event %d is %+v", i, event)
			}
		}
		testkit.Eventually(t, "all are counted", func() bool { return *status(t, first) == wire.WebhookStatus{Delivered: 15} })
	})
}

func TestOutboxIsBounded(t *testing.T) {
	t.Parallel()
	o := openOutbox(t, t.TempDir(), "", "http://127.0.0.1")
	add(t, o, 0, maxPending+3)
	for range maxRefusals {
		testkit.Check(t, o.store.Write(t.Context(), func(tx *store.Tx) error {
			courier, _ := tx.Courier()
			courier.Due = courier.Due.Add(-2 * lastPause)
			return tx.SaveCourier(&courier)
		}))
		letter, holder, _ := o.claim(t.Context())
		o.settle(t.Context(), letter, holder, &failure{reason: "refused", refusal: true})
	}
	if s := status(t, o); s.Pending != maxPending-1 || s.Dropped != 4 {
		t.Errorf("got %+v", s)
	}
}

func TestFailuresKeepTheURLSecret(t *testing.T) {
	t.Parallel()
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	redirects := httptest.NewServer(http.RedirectHandler("/hush", http.StatusFound))
	defer redirects.Close()
	for url, want := range map[string]string{hangsUp.URL: "the connection failed before it answered", redirects.URL: "it answered 302 Found"} {
		if failed := (Receiver{URL: url + "/hush"}).send(t.Context(), "{}"); failed == nil || failed.reason != want {
			t.Errorf("got %+v, want %s", failed, want)
		}
	}
}
