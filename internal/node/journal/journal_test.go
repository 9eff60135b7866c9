package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/action"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/chute"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/backlog"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const secret = "hunter2-hunter2"

// way is a worker's journal, an agent and a control, on a fake clock.
type way struct {
	*Journal
	mu       sync.Mutex
	agentUp  bool
	refusal  error
	attempts []string
	log      wire.TenantLog
	stderr   bytes.Buffer
}

func onAWay(t *testing.T, test func(*testing.T, *way)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w, waiting := &way{agentUp: true}, backlog.New(agentRoom, backlog.Standard())
		w.Journal = open(node.NewLogger(stderrOf{w}), func() (net.Conn, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if !w.agentUp {
				return nil, errors.New("refused")
			}
			worker, agent := net.Pipe()
			go chute.Receive(t.Context(), agent, waiting.Add)
			return worker, nil
		})
		defer w.Close()
		go forward(t.Context(), waiting, "edge-1", w)
		test(t, w)
	})
}

type stderrOf struct{ *way }

func (s stderrOf) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stderr.Write(text)
}

func (w *way) SendLogs(_ context.Context, batch wire.LogBatch) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.attempts = append(w.attempts, batch.ID); w.refusal != nil {
		return w.refusal
	}
	for _, log := range batch.Tenants {
		for kind, lane := range backlog.Lanes(&w.log) {
			lane.Lines = append(lane.Lines, backlog.Lanes(&log)[kind].Lines...)
			lane.Dropped += backlog.Lanes(&log)[kind].Dropped
		}
	}
	return nil
}

// after lets time pass, and then calls look with the way at rest.
func (w *way) after(while time.Duration, look func()) {
	time.Sleep(while)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	look()
}

func note(failure *sandbox.Failure, texts ...string) action.Note {
	n := action.Note{
		Program: &sandbox.Program{Owner: sandbox.Owner{Tenant: "shop"}, Data: &sandbox.Data{Secrets: []sandbox.Pair{{Name: "key", Value: secret}}}},
		Time:    time.Now(), Action: "guard", Version: "canary", RequestID: "f00d", Hook: sandbox.ResponseHook, Failure: failure,
	}
	for _, text := range texts {
		n.Logs = append(n.Logs, sandbox.Log{Level: sandbox.Warn, Text: text})
	}
	return n
}

func failures(lane wire.LogLane) (count int) {
	for _, line := range lane.Lines {
		count += 1 + line.Repeats
	}
	return count + lane.Dropped
}

func TestANoteReachesControlAndItsFailureTheNodesLog(t *testing.T) {
	onAWay(t, func(t *testing.T, w *way) {
		cut := strings.Repeat("x", sandbox.MaxLogLine-10) + secret[:10]
		w.Write(note(&sandbox.Failure{Cause: sandbox.Threw, Message: "bad\n\x1b[2J " + secret, Line: 3, Column: 9}, "for the console: "+secret, cut))
		w.after(0, func() {
			console, failed := w.log.Console.Lines, w.log.Failures.Lines
			if len(console) != 2 || console[0].Text != "for the console: [secret]" || !strings.HasSuffix(console[1].Text, "x[secret]") {
				t.Errorf("the console has %+v", console)
			}
			want := wire.LogLine{
				Time: failed[0].Time, Action: "guard", Version: "canary", Hook: "response", RequestID: "f00d",
				Level: "error", Text: "bad\n\x1b[2J [secret]", Cause: "threw", Line: 3, Column: 9,
			}
			if failed[0] != want {
				t.Errorf("the failure is %+v", failed[0])
			}
			const line = `msg="an action failed" tenant=shop action=guard version=canary hook=response cause=threw line=3 error="bad\n\x1b[2J [secret]" request_id=f00d`
			if got := w.stderr.String(); !strings.HasSuffix(got, line+"\n") || strings.Count(got, "\n") != 1 {
				t.Errorf("the node's log has %s", got)
			}
		})
	})
}

func TestFailuresAreFoldedAndANewOneShowsAtOnce(t *testing.T) {
	for name, message := range map[string]func(int) string{
		"identical": func(int) string { return "the same" }, "each with its own words": func(i int) string { return fmt.Sprint("number ", i) },
	} {
		t.Run(name, func(t *testing.T) {
			onAWay(t, func(t *testing.T, w *way) {
				const flood = 1500
				for i := range flood {
					w.Write(note(sandbox.Fail(sandbox.Threw, "%s", message(i))))
					time.Sleep(10 * time.Millisecond)
				}
				w.Write(note(sandbox.Fail(sandbox.TimedOut, "too slow")))
				w.Write(note(&sandbox.Failure{Cause: sandbox.Threw, Message: "elsewhere", Line: 7}))
				w.after(time.Second, func() {
					slow := slices.ContainsFunc(w.log.Failures.Lines, func(l wire.LogLine) bool { return l.Cause == "timed_out" })
					if !slow || !strings.Contains(w.stderr.String(), "too slow") || !strings.Contains(w.stderr.String(), "elsewhere") {
						t.Error("the new failure waits behind the flood")
					}
				})
				w.after(3*foldFor, func() {
					told, warned := len(w.log.Failures.Lines), strings.Count(w.stderr.String(), "\n")
					if failures(w.log.Failures) != flood+2 || told > 50 || warned > 40 || !strings.Contains(w.stderr.String(), "repeats=") {
						t.Errorf("%d lines tell of %d failures, and the node's log has %d", told, failures(w.log.Failures), warned)
					}
				})
				w.folder.mu.Lock()
				defer w.folder.mu.Unlock()
				if len(w.folder.runs)+len(w.folder.kinds) > 0 {
					t.Error("failures that have ended are still timed")
				}
			})
		})
	}
}

func TestLinesWaitForTheAgentAndForControl(t *testing.T) {
	onAWay(t, func(t *testing.T, w *way) {
		w.after(0, func() { w.agentUp, w.refusal = false, errors.New("unreachable") })
		const flood = 3000
		for range flood {
			w.Write(note(nil, "chatter"))
		}
		w.Write(note(sandbox.Fail(sandbox.Threw, "rare")))
		w.after(time.Minute, func() { w.agentUp = true })
		w.after(time.Minute, func() {
			if w.refusal = nil; len(slices.Compact(w.attempts)) != 1 {
				t.Error("a batch has changed its ID")
			}
		})
		w.after(time.Minute, func() {
			if c := w.log.Console; len(c.Lines)+c.Dropped != flood || len(c.Lines) < 900 || c.Dropped == 0 || len(w.log.Failures.Lines) != 1 {
				t.Errorf("%d lines and %d failures came, and %d were dropped", len(c.Lines), len(w.log.Failures.Lines), c.Dropped)
			}
		})
	})
}

func TestAnEarlierControlIsNotAskedAgain(t *testing.T) {
	onAWay(t, func(t *testing.T, w *way) {
		w.after(0, func() { w.refusal = &wire.Problem{Status: http.StatusForbidden} })
		w.Write(note(nil, "hello"))
		w.after(time.Hour, func() {
			if len(w.attempts) != 1 {
				t.Errorf("it was asked %d times", len(w.attempts))
			}
		})
	})
}

func TestAFrozenAgentAndAStuckLogStallNoRequest(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		worker, agent := net.Pipe()
		unread, stderr := io.Pipe()
		defer agent.Close()
		defer unread.Close()
		j, began := open(slog.New(slog.NewTextHandler(stderr, nil)), func() (net.Conn, error) { return worker, nil }), time.Now()
		for i := range 3000 {
			j.Write(note(sandbox.Fail(sandbox.Threw, "%d", i), "chatter"))
			synctest.Wait()
		}
		if j.Close(); time.Since(began) != chute.Farewell {
			t.Errorf("writing and closing took %v", time.Since(began))
		}
	})
}
