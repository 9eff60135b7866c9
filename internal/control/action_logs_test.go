package control

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/backlog"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func said(texts ...string) (lane wire.LogLane) {
	for _, text := range texts {
		lane.Lines = append(lane.Lines, wire.LogLine{Time: time.Now(), Level: "info", Text: text})
	}
	return lane
}

func batchOf(logs ...wire.TenantLog) wire.LogBatch {
	return wire.LogBatch{ID: rand.Text(), Node: "edge-1", Tenants: logs}
}

func textsOf(lines []wire.LogLine) (texts []string) {
	for _, line := range lines {
		texts = append(texts, line.Text)
	}
	return texts
}

// awaitLine returns all of a tenant's log, once that has a line with a text.
func awaitLine(t *testing.T, s *Service, name, text string) (page wire.LogPage) {
	t.Helper()
	testkit.Eventually(t, name+" has logged "+text, func() bool {
		page = must(s.Logs(t.Context(), name, wire.LogQuery{}))
		return slices.Contains(textsOf(page.Items), text)
	})
	return page
}

// storeNow stores lines past the backlog and its rates, and returns the size of the whole log.
func storeNow(t *testing.T, s *Service, room int64, logs ...wire.TenantLog) (size int64) {
	check(t, s.store.Write(t.Context(), func(tx *store.Tx) error {
		w := &lineWriter{tx: tx, now: s.now(), number: max(must(tx.LastLineNumber()), uint64(s.now().UnixMicro()))}
		for _, log := range logs {
			check(t, w.write(log))
		}
		check(t, w.fit(room))
		size = must(tx.GrowLines(0))
		return nil
	}))
	return size
}

func TestLogsAreOneLifesOfOneTenant(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		s := open(t, Options{Database: url})
		reader := s
		if url != "" {
			reader = open(t, Options{Database: url, KeyFile: s.options.KeyPath()})
		}
		apply(t, s, puts(site("shop", "shop.test"), site("blog", "blog.test")), "created created")
		batch := batchOf(wire.TenantLog{Tenant: "shop", Console: said("one", "two\x00")}, wire.TenantLog{Tenant: "blog", Console: said("other")},
			wire.TenantLog{Tenant: "nobody", Console: said("lost")})
		check(t, errors.Join(s.TakeLogs(batch), s.TakeLogs(batch), s.TakeLogs(batchOf(wire.TenantLog{Tenant: "shop", Failures: said("three")}))))
		all := awaitLine(t, reader, "shop", "three")
		if got := textsOf(all.Items); !slices.Equal(got, []string{"one", "two\x00", "three"}) || all.Items[0].Node != "edge-1" || all.Next != "" {
			t.Fatalf("got %+v", all)
		}
		for query, i := (wire.LogQuery{Limit: 1}), 0; i < 3; i++ {
			page := must(reader.Logs(t.Context(), "shop", query))
			if query.After = page.Cursor; !slices.Equal(page.Items, all.Items[i:i+1]) || (page.Next == "") != (i == 2) {
				t.Errorf("page %d is %+v", i, page)
			}
		}
		if page := must(reader.Logs(t.Context(), "shop", wire.LogQuery{After: all.Cursor})); len(page.Items) > 0 || page.Cursor != all.Cursor {
			t.Errorf("after the last: %+v", page)
		}

		apply(t, s, wire.ApplyRequest{Delete: []wire.Ref{wire.TenantRef("shop")}}, "deleted")
		if _, err := s.Logs(t.Context(), "shop", wire.LogQuery{}); err == nil {
			t.Error("a deleted tenant has a log")
		}
		apply(t, s, puts(site("shop", "shop.test")), "created")
		check(t, s.TakeLogs(batchOf(wire.TenantLog{Tenant: "shop", Console: said("late")}, wire.TenantLog{Tenant: "shop", Life: 2, Console: said("new")})))
		if got := textsOf(awaitLine(t, reader, "shop", "new").Items); len(got) != 1 {
			t.Errorf("the name's next tenant reads %q", got)
		}

		restored := open(t, Options{})
		must(restoreFile(t, restored, backupFile(t, s), s.store.Key(), ""))
		if size := storeNow(t, restored, linesKept); size != 0 || len(must(restored.Logs(t.Context(), "shop", wire.LogQuery{})).Items) > 0 {
			t.Errorf("a backup has carried %d bytes of logs", size)
		}
	})
}

func TestLogsAreBounded(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		var ahead atomic.Int64
		s := open(t, Options{Database: url, Now: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }})
		apply(t, s, puts(site("loud", "loud.test"), site("calm", "calm.test")), "created created")
		read := func(name string) []string { return textsOf(must(s.Logs(t.Context(), name, wire.LogQuery{})).Items) }
		storeNow(t, s, linesKept, wire.TenantLog{Tenant: "calm", Console: said("calm")}, wire.TenantLog{Tenant: "loud", Failures: said("failure")})
		var flood []wire.TenantLog
		for i := range 100 {
			flood = append(flood, wire.TenantLog{Tenant: "loud", Console: said(slices.Repeat([]string{fmt.Sprintf("%2000d", i)}, 4)...)})
		}
		size, loud := storeNow(t, s, linesKept, flood...), read("loud")
		if size < consoleKept || size > consoleKept+16<<10 || loud[0] != "failure" || !strings.HasSuffix(loud[len(loud)-1], " 99") || len(read("calm")) != 1 {
			t.Errorf("after a flood the log has %d bytes, in %d lines from %.20q", size, len(loud), loud[0])
		}

		var few []wire.TenantLog
		for i := range dropAtOnce + 10 {
			few = append(few, wire.TenantLog{Tenant: "calm", Console: said(fmt.Sprint(i))})
		}
		if size := storeNow(t, s, 64<<10, few...); size > 64<<10 || len(read("calm")) < dropAtOnce || slices.Contains(read("loud"), "failure") {
			t.Errorf("a full log has %d bytes, %d new lines and %d old ones", size, len(read("calm")), len(read("loud")))
		}

		ahead.Store(int64(linesKeptFor + time.Minute))
		if got := read("calm"); len(got) > 0 {
			t.Errorf("after a day: %q", got)
		}
		s.pruneLogs(t.Context())
		if size := storeNow(t, s, linesKept); size != 0 {
			t.Errorf("%d bytes are left after a day", size)
		}
	})
}

func TestANodesLinesAreTamed(t *testing.T) {
	t.Parallel()
	s := open(t, Options{})
	apply(t, s, puts(site("shop", "shop.test")), "created")
	for name, batch := range map[string]wire.LogBatch{
		"no ID": {Node: "n"}, "no node": {ID: "a"}, "too many lines": batchOf(wire.TenantLog{Console: wire.LogLane{Lines: make([]wire.LogLine, wire.MaxLogBatchLines)}}),
	} {
		if _, refused := errors.AsType[*Refusal](s.TakeLogs(batch)); !refused {
			t.Errorf("a batch with %s is taken", name)
		}
	}
	long, id := strings.Repeat("é", 5000), strings.Repeat("7", 128)
	wild := wire.LogLine{Time: time.Date(9999, 12, 31, 23, 0, 0, 0, time.FixedZone("", -7200)), Node: "other", Action: long, RequestID: id, Text: long, Repeats: -1, Dropped: 7}
	check(t, s.TakeLogs(batchOf(wire.TenantLog{Tenant: "shop", Failures: wire.LogLane{Lines: []wire.LogLine{wild}, Dropped: 1 << 62}})))
	lines := awaitLine(t, s, "shop", long[:sandbox.MaxLogLine]).Items
	if l := lines[0]; l.Node != "edge-1" || len(l.Action) != maxLabel || l.RequestID != id || l.Time.After(time.Now()) || l.Repeats != 0 || l.Dropped != 0 {
		t.Errorf("got %.80v", l)
	}
	if len(lines) != 2 || lines[1].Dropped != backlog.MaxCount || lines[1].Level != "error" {
		t.Errorf("got %.80v", lines)
	}
}

func TestLogsAreTakenWhileAChangeHoldsTheStore(t *testing.T) {
	t.Parallel()
	s := open(t, Options{})
	apply(t, s, puts(site("shop", "shop.test")), "created")
	check(t, s.store.Write(t.Context(), func(*store.Tx) error {
		return s.TakeLogs(batchOf(wire.TenantLog{Tenant: "shop", Console: said("meanwhile")}))
	}))
	awaitLine(t, s, "shop", "meanwhile")
}

func TestALongFreezeEarnsNoLongRest(t *testing.T) {
	if rest := restAfter(time.Now().Add(-time.Hour)); rest != longestLogRest {
		t.Errorf("logs rest for %v", rest)
	}
}

func FuzzLogLine(f *testing.F) {
	f.Add(`{"time": "9999-12-31T23:00:00-02:00", "level": "\ud800", "text": "\u0000", "line": -1, "repeats": 9223372036854775807}`)
	f.Fuzz(func(t *testing.T, text string) {
		var line, stored wire.LogLine
		if json.Unmarshal([]byte(text), &line) != nil {
			return
		}
		tame(&line, "edge-1", time.Now())
		check(t, json.Unmarshal(must(json.Marshal(line)), &stored))
		if stored != line || len(line.Text) > sandbox.MaxLogLine || line.Repeats > backlog.MaxCount {
			t.Errorf("%+v is stored as %+v", line, stored)
		}
	})
}
