package purge

import (
	"fmt"
	"os"
	"path/filepath"
)

func (l *Ledger) positionFile() string { return filepath.Join(l.folder, "position") }

// Position returns the place in control's log that was saved last. A lost one is zero.
func (l *Ledger) Position() (log string, seq uint64) {
	data, _ := os.ReadFile(l.positionFile())
	if _, err := fmt.Sscanf(string(data), "%q %d\n", &log, &seq); err != nil {
		return "", 0
	}
	return log, seq
}

// SavePosition notes a place up to which all is recorded. It needs no sync: with an
// earlier one, or none, the node only purges more.
func (l *Ledger) SavePosition(log string, seq uint64) error {
	if err := os.MkdirAll(l.folder, 0o700); err != nil {
		return err
	}
	draft := l.positionFile() + ".draft"
	if err := os.WriteFile(draft, fmt.Appendf(nil, "%q %d\n", log, seq), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, l.positionFile())
}
