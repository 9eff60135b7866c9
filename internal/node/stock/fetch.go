package stock

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/platform"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// The pause between two fetches of one file doubles from firstPause to lastPause.
	firstPause, lastPause = 250 * time.Millisecond, 8 * time.Second
	// A download that brings nothing for stalledAfter is begun again.
	stalledAfter = 30 * time.Second
)

// fetching is a shelf's. It has one file under way at a time.
type fetching struct {
	// staged has, by digest, the files that have been tasted and are yet to be installed.
	staged map[string]platform.File
	// cancel is not nil while the file with the digest sought is under way.
	cancel  context.CancelFunc
	sought  string
	pause   time.Duration
	retryAt board.Time
	// trouble is what keeps the shelf from its target.
	trouble error
	// swept says that the folder has no file of the kind that is not needed.
	swept bool
}

// find returns the file of a version, if the node has it.
func (s *shelf) find(ref wire.DataRef) (platform.File, bool) {
	if file, found := s.staged[ref.SHA256]; found || ref.SHA256 == "" {
		return file, true
	}
	for _, held := range []platform.Held{s.Serving, s.Previous, s.Good} {
		if held.SHA256 == ref.SHA256 && s.present(held.File) {
			return held.File, true
		}
	}
	return 0, false
}

func (s *shelf) has(ref *wire.DataRef) bool {
	if ref == nil {
		return true
	}
	_, found := s.find(*ref)
	return found
}

// wanted returns the version that is to be fetched first, or nil.
func (s *shelf) wanted() *wire.DataRef {
	t := s.target
	if t == nil {
		return nil // control knows nothing of the kind, or is yet to answer
	}
	if !s.has(t.Serve) && !s.failed(*t.Serve) {
		return t.Serve
	}
	if _, mended := s.staged[s.Serving.SHA256]; s.stale && !mended && t.Serve != nil && !s.failed(s.Serving.DataRef) {
		return new(s.Serving.DataRef)
	}
	if t.Watch && !s.has(t.Fallback) && !s.failed(*t.Fallback) {
		return t.Fallback
	}
	if !s.has(t.Prepare) && !s.failed(*t.Prepare) {
		return t.Prepare
	}
	return nil
}

// fetch sees to it that a version is being downloaded and tasted, in the background.
func (s *shelf) fetch(ctx context.Context, ref wire.DataRef, now board.Time) {
	if ref.SHA256 != s.sought {
		if s.cancel != nil {
			s.cancel()
			return
		}
		s.sought, s.pause, s.retryAt, s.trouble = ref.SHA256, firstPause, 0, nil
	}
	if s.cancel != nil || now < s.retryAt {
		return
	}
	job, cancel := context.WithCancel(ctx)
	s.cancel = cancel
	s.jobs.Go(func() {
		file, refusal, err := s.cook(job, ref)
		unwanted := job.Err() != nil
		cancel()
		s.send(ctx, func() {
			if s.cancel, s.swept = nil, false; !unwanted {
				s.fetched(ref, file, refusal, err)
			}
		})
	})
}

func (s *shelf) fetched(ref wire.DataRef, file platform.File, refusal string, err error) {
	s.retryAt, s.pause = board.Now()+board.Time(s.pause), min(2*s.pause, lastPause)
	if err != nil && s.trouble == nil {
		s.Logger.Error("cannot take platform data yet; the node serves what it has", "kind", s.kind, "version", ref.Version, "error", err)
	}
	switch s.trouble = err; {
	case err != nil:
	case refusal != "":
		s.remember(wire.DataFailure{DataRef: ref, Kind: wire.FailedTasting, Reason: refusal})
		s.Logger.Warn("refused platform data", "kind", s.kind, "version", ref.Version, "reason", refusal)
	default:
		s.staged[ref.SHA256] = file
	}
}

// rest ends what is no longer wanted.
func (s *shelf) rest() {
	if s.cancel != nil {
		s.cancel()
		return
	}
	if len(s.staged) == 0 {
		s.trouble = nil
	}
	s.sweep()
}

// cook downloads, tastes and stages a version. It uses nothing of the shelf that changes.
func (s *shelf) cook(ctx context.Context, ref wire.DataRef) (file platform.File, refusal string, err error) {
	source, target := s.folder.Join(string(s.kind)+".download"), s.folder.Join(string(s.kind)+".prepared")
	defer os.Remove(source)
	defer os.Remove(target)
	if err := s.download(ctx, ref, source); err != nil {
		return 0, "", fmt.Errorf("it cannot download version %d: %w", ref.Version, err)
	}
	if refusal, err = s.Taste(ctx, s.kind, source, target); err == nil && refusal == "" {
		file, err = s.stage(target)
	}
	if err != nil {
		err = fmt.Errorf("it cannot prepare version %d: %w", ref.Version, err)
	}
	return file, refusal, err
}

func (s *shelf) download(ctx context.Context, ref wire.DataRef, path string) error {
	if err := os.MkdirAll(string(s.folder), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sum, flow := sha256.New(), &inflow{left: ref.Size, stalled: time.AfterFunc(stalledAfter, cancel)}
	defer flow.stalled.Stop()
	err = errors.Join(s.Download(ctx, ref.SHA256, io.MultiWriter(flow, file, sum)), file.Close())
	if err == nil && hex.EncodeToString(sum.Sum(nil)) != ref.SHA256 {
		return errors.New("what arrived does not have the digest that control gave")
	}
	return err
}

// inflow bounds a download's size, and shows that it goes on.
type inflow struct {
	left    int64
	stalled *time.Timer
}

func (f *inflow) Write(p []byte) (int, error) {
	if f.left -= int64(len(p)); f.left < 0 {
		return 0, errors.New("it is longer than control said")
	}
	f.stalled.Reset(stalledAfter)
	return len(p), nil
}
