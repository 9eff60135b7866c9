package accesslog

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/breaker"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestAnyValuesMakeOneLineThatAPipeTakesWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := New("", new(atomic.Uint64))
		log.scheduled = true // the line stays pending
		attrs := []slog.Attr{slog.String("tenant", "shop")}
		for _, key := range []string{"host", "path", "referer", "user_agent"} {
			text := bytes.Repeat(rapid.SliceOf(rapid.Byte()).Draw(t, key), rapid.IntRange(1, 2000).Draw(t, "times"))
			attrs = append(attrs, slog.String(key, string(text)))
		}
		log.Add(time.Now(), attrs)
		var entry map[string]string
		line := log.pending.Bytes()
		if err := json.Unmarshal(line, &entry); err != nil || entry["tenant"] != "shop" || len(line) > maxLine || bytes.IndexByte(line, '\n') != len(line)-1 {
			t.Fatalf("%v: %q", err, line)
		}
	})
}

func TestLinesAreCountedUntilTheDestinationIsBack(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "logs")
	var dropped atomic.Uint64
	log := New(filepath.Join(folder, "access.log"), &dropped)
	log.Add(time.Now(), []slog.Attr{slog.String("path", "/lost")})
	testkit.Eventually(t, "the line is dropped", func() bool { return dropped.Load() == 1 })
	testkit.Check(t, os.Mkdir(folder, 0o700))
	log.Add(time.Now(), []slog.Attr{slog.String("path", "/kept")})
	log.Close()
	text, err := os.ReadFile(log.path)
	testkit.Check(t, err)
	if !strings.HasSuffix(string(text), `"path":"/kept"}`+"\n") || strings.Contains(string(text), "/lost") || dropped.Load() != 1 {
		t.Errorf("%d dropped, and the log holds %s", dropped.Load(), text)
	}
}

func TestALogThatCannotBeWrittenIsSwitchedOffAndOn(t *testing.T) {
	t.Parallel()
	folder, breakers := filepath.Join(t.TempDir(), "logs"), new(board.Breakers)
	var dropped atomic.Uint64
	log, built := New(filepath.Join(folder, "access.log"), &dropped).Through(breakers), 0
	add := func(path string) {
		log.Run(new(board.NewName("shop")), func() { built++; log.Add(time.Now(), []slog.Attr{slog.String("path", path)}) })
	}
	reported := func(state wire.IncidentState) {
		testkit.Eventually(t, "the node's breaker is "+string(state), func() bool {
			all := breaker.Incidents(breakers, "n")
			return len(all) == 1 && all[0].Tenant == "" && all[0].State == state
		})
	}
	add("/lost")
	reported(wire.Contained)
	add("/skipped")
	testkit.Check(t, os.Mkdir(folder, 0o700))
	reported(wire.Resolved)
	add("/kept")
	log.Close()
	text, err := os.ReadFile(log.path)
	testkit.Check(t, err)
	if !strings.Contains(string(text), `"gap"`) || !strings.HasSuffix(string(text), `"/kept"}`+"\n") || dropped.Load() != 2 || built != 2 {
		t.Errorf("%d built, %d dropped, and the log holds %s", built, dropped.Load(), text)
	}
}
