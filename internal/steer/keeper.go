package steer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/durable"
	"github.com/bulkhead/bulkhead/internal/steer/probe"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// copyFormat begins the file. The SHA-256 of the rest ends that line, and the rest is a memory in JSON.
	copyFormat = "bulkhead fleet 1 "
	// saveAgainAfter is the pause after a failure to write.
	saveAgainAfter = 2 * time.Second
)

// memory is what a server starts from.
type memory struct {
	wire.Fleet
	// Fallen keeps a node that was dead out of the first answers.
	Fallen probe.Fallen `json:"fallen,omitempty"`
}

func encodeCopy(m *memory) ([]byte, error) {
	body, err := json.Marshal(m)
	body = append(body, '\n')
	return fmt.Appendf(nil, "%s%x\n%s", copyFormat, sha256.Sum256(body), body), err
}

func decodeCopy(text []byte) (*memory, error) {
	head, body, _ := bytes.Cut(text, []byte("\n"))
	sum, known := bytes.CutPrefix(head, []byte(copyFormat))
	if !known {
		return nil, errors.New("it is not in a format that this release knows")
	}
	if string(sum) != fmt.Sprintf("%x", sha256.Sum256(body)) {
		return nil, errors.New("it is damaged")
	}
	m := new(memory)
	return m, json.Unmarshal(body, m)
}

// keeper has the copy of the fleet on disk. The file is always a whole fleet, if not the latest.
type keeper struct {
	path    string
	logger  *slog.Logger
	pending atomic.Pointer[memory]
	wake    chan struct{}
	failing atomic.Bool
}

func newKeeper(path string, logger *slog.Logger) *keeper {
	return &keeper{path: path, logger: logger, wake: make(chan struct{}, 1)}
}

// load returns nil if there is no good copy.
func (k *keeper) load() (fleet *memory) {
	text, err := os.ReadFile(k.path)
	if err == nil {
		fleet, err = decodeCopy(text)
	}
	if err == nil {
		k.logger.Info("starting from the saved fleet", "nodes", len(fleet.Nodes))
		return fleet
	}
	if !errors.Is(err, fs.ErrNotExist) {
		k.logger.Error("the saved fleet cannot be used, so answers wait for control", "file", k.path, "error", err)
	}
	return nil
}

// keep has the fleet saved, and does not wait.
func (k *keeper) keep(fleet *memory) {
	k.pending.Store(fleet)
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// run saves what it is given, once more after ctx has ended.
func (k *keeper) run(ctx context.Context) {
	for again := (<-chan time.Time)(nil); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-k.wake:
		case <-again:
		}
		if k.flush(); k.failing.Load() {
			again = time.After(saveAgainAfter)
		}
	}
	k.flush()
}

func (k *keeper) flush() {
	fleet := k.pending.Load()
	if fleet == nil {
		return
	}
	err := k.save(fleet)
	if err == nil {
		k.pending.CompareAndSwap(fleet, nil)
	}
	if failed := k.failing.Swap(err != nil); err != nil && !failed {
		k.logger.Error("cannot save the fleet; answers are current, but a restart without control would use an older copy", "error", err)
	} else if err == nil && failed {
		k.logger.Info("the fleet is saved again")
	}
}

func (k *keeper) save(fleet *memory) error {
	text, err := encodeCopy(fleet)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(k.path), 0o700)); err != nil {
		return err
	}
	draft, err := os.OpenFile(k.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return durable.Replace(k.path, draft, func(to io.Writer) error {
		_, err := to.Write(text)
		return err
	})
}
