package taster

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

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
