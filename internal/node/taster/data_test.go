package taster

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestDataIsRefusedOnlyForItsOwnFaults(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	source, target := filepath.Join(folder, "source"), filepath.Join(folder, "target")
	for _, c := range []struct {
		kind                  wire.DataKind
		text, target, refusal string
		err                   error
	}{
		{wire.Reputation, "192.0.2.0/24", target, "", nil},
		{wire.Reputation, "192.0.2.1\n192.0.2.300", target, "the taster stopped it: line 2: ", nil},
		{wire.Bots, "bad everyone: Mozilla", target, "takes 4 of 4 ordinary browsers for bots", nil},
		{wire.Reputation, "192.0.2.0/24", "/dev/full", "", unix.ENOSPC},
	} {
		testkit.Check(t, os.WriteFile(source, []byte(c.text), 0o600))
		refusal, err := TasteData(t.Context(), c.kind, source, c.target)
		if !errors.Is(err, c.err) || (refusal == "") != (c.refusal == "") || !strings.Contains(refusal, c.refusal) {
			t.Errorf("%q as %s: refusal %q, error %v", c.text, c.target, refusal, err)
		}
	}
}

func TestDataThatOutlastsItsLimitsIsRefused(t *testing.T) {
	t.Parallel()
	// A pipe with no writer is a file that the taster never gets through.
	source := filepath.Join(t.TempDir(), "source")
	testkit.Check(t, unix.Mkfifo(source, 0o600))
	sleepy, small := dataPatience(0), dataPatience(0)
	sleepy.asleep, small.memory = 100*time.Millisecond, 1<<20
	for want, limits := range map[string]patience{"it hung": sleepy, "it took over 1 MiB of memory": small} {
		refusal, err := (&dataOrder{wire.Reputation, source, source + ".prepared"}).place(t.Context(), limits)
		if err != nil || !strings.Contains(refusal, want) {
			t.Errorf("want %q, got the refusal %q and the error %v", want, refusal, err)
		}
	}
}
