package loan

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

func jobOf(tenant, source, secret string) sandbox.Job {
	script, data := &sandbox.Script{Name: "a.js", Source: source}, &sandbox.Data{Secrets: []sandbox.Pair{{Name: "key", Value: secret}}}
	return sandbox.Job{
		Program: &sandbox.Program{
			Owner: sandbox.Owner{Tenant: tenant, Life: 7}, Timeout: sandbox.DefaultTimeout,
			Script: script, ScriptDigest: script.Digest(), Data: data, DataDigest: data.Digest(),
		},
		Event: &sandbox.Event{Method: "GET", URI: "/", Origin: sandbox.NoOrigin}, Deadline: time.Now().Add(sandbox.Patience),
	}
}

func echo(job sandbox.Job) sandbox.Outcome {
	return sandbox.Outcome{Result: sandbox.Result{Event: job.Event}}
}

func barsNone(string) bool { return false }

// meter counts what a borrower sends.
type meter struct {
	net.Conn
	sent *atomic.Int64
}

func (w meter) Write(p []byte) (int, error) {
	w.sent.Add(int64(len(p)))
	return w.Conn.Write(p)
}

// client is a borrower on pipes, for a synctest bubble.
type client struct {
	Borrower
	sent, dials atomic.Int64
}

func clientOf(t *testing.T, serve func(net.Conn)) *client {
	c := new(client)
	c.Dial = func(context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		c.dials.Add(1)
		go func() {
			defer far.Close()
			serve(far)
		}()
		return meter{near, &c.sent}, nil
	}
	t.Cleanup(func() {
		time.Sleep(maxTime + overtime) // the bubble's time, for exchanges that have outlasted their jobs
		c.HangUp()
	})
	return c
}

func borrowerOf(t *testing.T, l *Lender, name string, run func(sandbox.Job) sandbox.Outcome) *client {
	return clientOf(t, func(conn net.Conn) { l.Serve(context.Background(), conn, Terms{name, barsNone, run}) })
}

// cause borrows from a lender that is not at fault.
func (c *client) cause(t *testing.T, job sandbox.Job) sandbox.Cause {
	outcome, err := c.Borrow(job)
	if err != nil {
		t.Error(err)
	}
	if outcome.Failure == nil {
		return 0
	}
	return outcome.Failure.Cause
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestAJobArrivesWholeAndItsOutcomeReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := sandbox.Outcome{Cost: time.Millisecond, Node: "far"}
		want.Failure, want.Logs = sandbox.Fail(sandbox.Threw, "no"), []sandbox.Log{{Level: sandbox.Warn, Text: "hm"}}
		var got sandbox.Job
		c := borrowerOf(t, new(Lender), "", func(job sandbox.Job) sandbox.Outcome {
			got = job
			time.Sleep(2 * Silence) // slow, but not silent
			return want
		})
		for _, vet := range []bool{false, true} {
			job := jobOf("shop", "source", "secret")
			if vet {
				job.Event = nil
			}
			outcome, err := c.Borrow(job)
			same(t, "the error", err, nil)
			same(t, "the outcome", outcome, want)
			same(t, "the program", got.Program, job.Program)
			same(t, "the event", got.Event, job.Event)
			same(t, "the time that is kept back", job.Deadline.Sub(got.Deadline), wayBack)
		}
		same(t, "connections", c.dials.Load(), 1)
	})
}

func TestAProgramTravelsOnceForEachOwnerUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 100_000
		l, big := new(Lender), strings.Repeat("x", size)
		c := borrowerOf(t, l, "", echo)
		parts := func(tenant, source string) int64 {
			var jobs sync.WaitGroup
			for range 20 {
				jobs.Go(func() { same(t, "the cause", c.cause(t, jobOf(tenant, source, big)), 0) })
			}
			jobs.Wait()
			return c.sent.Swap(0) / size
		}
		same(t, "at first", parts("shop", big), 2)
		same(t, "again", parts("shop", big), 0)
		same(t, "a new script", parts("shop", big+";"), 1)
		same(t, "another owner's", parts("blog", big), 2)
		time.Sleep(keepFor + time.Second)
		l.Tidy()
		same(t, "after a pause, which also ends the connections", parts("shop", big), 2)
	})
}

// slow is a connection that is read at 4 MiB a second.
type slow struct{ net.Conn }

func (s slow) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p[:min(len(p), 64<<10)])
	time.Sleep(time.Duration(n) * time.Second >> 22)
	return n, err
}

// Write drops beats, as a socket's buffer would take them while the borrower writes.
func (s slow) Write(p []byte) (int, error) {
	if p[0] == beat {
		return 1, nil
	}
	return s.Conn.Write(p)
}

func TestDataThatIsTooLateForOneJobServesTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, big := new(Lender), strings.Repeat("x", 4<<20)
		c := clientOf(t, func(conn net.Conn) { l.Serve(context.Background(), slow{conn}, Terms{"", barsNone, echo}) })
		same(t, "the first", c.cause(t, jobOf("shop", "", big)), sandbox.Unavailable)
		time.Sleep(time.Second)
		same(t, "the next", c.cause(t, jobOf("shop", "", big)), 0)
	})
}

func TestAProgramMustHaveItsDigests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(Lender)
		c := borrowerOf(t, l, "", func(job sandbox.Job) sandbox.Outcome {
			same(t, "what runs", job.Script.Source+" "+job.Data.Secrets[0].Value, "true true")
			return echo(job)
		})
		for _, wrong := range []sandbox.Job{jobOf("shop", "false", "true"), jobOf("shop", "true", "false")} {
			right := jobOf("shop", "true", "true")
			wrong.ScriptDigest, wrong.DataDigest = right.ScriptDigest, right.DataDigest
			outcome, err := c.Borrow(wrong)
			same(t, "it is refused", err != nil && IsUnavailable(outcome), true)
		}
		same(t, "the right one", c.cause(t, jobOf("shop", "true", "true")), 0)
		synctest.Wait()
		same(t, "the lender is idle", l.Idle(), true)
	})
}

func TestAFrozenLenderIsGivenUpEarlyAndALateOneIsNotBlamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := clientOf(t, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }).Borrow(jobOf("shop", "", ""))
		same(t, "a frozen one", err, errSilent)
		same(t, "the wait", time.Since(began), Silence)
		job := jobOf("shop", "", "")
		late := borrowerOf(t, new(Lender), "", func(job sandbox.Job) sandbox.Outcome {
			time.Sleep(time.Second)
			return echo(job)
		})
		same(t, "a late one", late.cause(t, job), sandbox.Unavailable)
		same(t, "past the deadline", time.Since(job.Deadline), 0)
	})
}

func TestRationsBoundEachOwnerAndEachBorrower(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, gate := new(Lender), make(chan struct{})
		hold := func(job sandbox.Job) sandbox.Outcome { <-gate; return echo(job) }
		a, b, quick := borrowerOf(t, l, "a", hold), borrowerOf(t, l, "b", hold), borrowerOf(t, l, "c", echo)
		var jobs sync.WaitGroup
		fill := func(c *client, prefix string) {
			for i := range borrowerRation.jobs {
				jobs.Go(func() {
					same(t, "within the rations", c.cause(t, jobOf(prefix+strconv.Itoa(i/ownerRation.jobs), "", "")), 0)
				})
			}
			synctest.Wait()
		}
		fill(a, "a")
		same(t, "past an owner's", quick.cause(t, jobOf("a0", "", "")), sandbox.Busy)
		same(t, "past a borrower's", a.cause(t, jobOf("shop", "", "")), sandbox.Unavailable)
		same(t, "another borrower", quick.cause(t, jobOf("shop", "", "")), 0)
		fill(b, "b")
		same(t, "past the whole", quick.cause(t, jobOf("shop", "", "")), sandbox.Unavailable)
		same(t, "connections, which a refusal leaves fit", quick.dials.Load(), 1)
		close(gate)
		jobs.Wait()
		synctest.Wait()
		same(t, "the accounts that are left", len(l.rations.owners)+len(l.rations.borrowers)+l.rations.whole.bytes, 0)
		same(t, "past an owner's bytes", l.rations.take("a", sandbox.Owner{}, share{1, ownerRation.bytes + 1}).Cause, sandbox.Busy)
	})
}

func TestTheShelfIsBoundedAndOneOwnerCannotClearIt(t *testing.T) {
	var s shelf
	order := new(sandbox.Order)
	at := func(owner, version int) label {
		return label{owner: sandbox.Owner{Life: uint64(owner)}, digest: sandbox.Digest{byte(version)}}
	}
	s.put(at(0, 0), order, 1)
	for version := range 100 {
		s.put(at(1, version), order, sandbox.MaxData)
	}
	same(t, "a bystander's is kept", s.get(at(0, 0)) != nil && s.get(at(1, 99)) != nil, true)
	same(t, "the weight", s.weight, leastWeight+ownerShelfSize)
	for owner := range 10_000 {
		s.put(at(owner, 200), order, owner%3*leastWeight)
		if s.weight > shelfSize || len(s.owners) > s.items.Len() {
			t.Fatalf("%d bytes of %d owners in %d items", s.weight, len(s.owners), s.items.Len())
		}
	}
}

// recording is a connection whose other end has said all that it will.
type recording struct {
	net.Conn
	said io.Reader
}

func (r recording) Read(p []byte) (int, error)     { return r.said.Read(p) }
func (recording) SetDeadline(time.Time) error      { return nil }
func (recording) SetReadDeadline(time.Time) error  { return nil }
func (recording) SetWriteDeadline(time.Time) error { return nil }
func (recording) Write(p []byte) (int, error)      { return len(p), nil }

func answer(cost time.Duration, result sandbox.Result) []byte {
	return result.Append(appendNamed([]byte{done}, tail{cost}, "far"))
}

func hear(job sandbox.Job, said []byte) (sandbox.Outcome, error) {
	job.Deadline = time.Now().Add(time.Hour)
	return newLine(&impatient{Conn: recording{said: bytes.NewReader(said)}}).borrow(requestFor(job))
}

func TestALendersAnswerIsNotTrusted(t *testing.T) {
	job := jobOf("shop", "", "")
	good := answer(time.Hour, sandbox.Result{Event: job.Event, Spent: time.Hour})
	for name, said := range map[string][]byte{
		"an unknown word":  {99},
		"a second request": append([]byte{needData, needData}, good...),
		"endless beats":    append(bytes.Repeat([]byte{beat}, maxBeats+1), good...),
		"no event":         answer(0, sandbox.Result{}),
		"a breaker's word": answer(0, sandbox.Result{Failure: sandbox.Fail(sandbox.SwitchedOff, "")}),
		"a huge result":    append(appendNamed([]byte{done}, tail{}, ""), 255, 255, 255, 255),
	} {
		_, err := hear(job, said)
		same(t, name, errors.Is(err, errProtocol), true)
	}
	outcome, err := hear(job, good)
	same(t, "it claims no more time than has passed", err == nil && outcome.Cost < time.Hour && outcome.Spent < time.Hour, true)
}

func FuzzBorrow(f *testing.F) {
	job := jobOf("shop", "source", "secret")
	f.Add(append([]byte{beat, needScript, needData}, answer(-1, sandbox.Result{Event: job.Event})...))
	f.Add(answer(time.Hour, sandbox.Result{Failure: sandbox.Fail(sandbox.Threw, "no")}))
	f.Fuzz(func(t *testing.T, said []byte) {
		began := time.Now()
		o, err := hear(job, said)
		if err == nil && ((o.Event == nil) == (o.Failure == nil) || o.Cost < 0 || o.Cost > time.Since(began)) {
			t.Fatalf("it accepted %+v", o)
		}
	})
}

func FuzzServe(f *testing.F) {
	job := jobOf("shop", "source", "secret")
	first := (&sandbox.Order{Verb: sandbox.Compile, Script: job.Script}).Append(requestFor(job).encode(time.Hour))
	f.Add(append((&sandbox.Order{Verb: sandbox.SetData, Data: job.Data}).Append(first), requestFor(job).encode(-1)...))
	f.Fuzz(func(t *testing.T, said []byte) {
		l := new(Lender)
		l.Serve(context.Background(), recording{said: bytes.NewReader(said)}, Terms{"a", barsNone, func(job sandbox.Job) sandbox.Outcome {
			if job.Script.Digest() != job.ScriptDigest || job.Data.Digest() != job.DataDigest || job.Owner.Tenant == "" ||
				time.Until(job.Deadline) > maxTime || job.Timeout < sandbox.MinTimeout || job.Timeout > sandbox.MaxTimeout {
				t.Fatalf("it ran %+v", job.Program)
			}
			return echo(job)
		}})
		same(t, "what it still holds", l.rations.whole, share{})
	})
}
