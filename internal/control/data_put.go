package control

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/control/rollout"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A file is held if it is under half or over twice the last one, by more than these.
	slackEntries = 10
	slackBytes   = 16 << 10
	// largeData is the size from which a file's memory is given back at once.
	largeData = 1 << 20
)

// DataFacts is what a sound file of platform data holds.
type DataFacts struct {
	Entries int
	Summary string
	// Warning, if set, is a reason to hold it for confirmation.
	Warning string
}

// dataState bounds the memory of uploads: one of each kind is read, and one is checked, at a time.
type dataState struct {
	reading  [len(wire.DataKinds)]sync.Mutex
	checking sync.Mutex
}

// DataUpload is a file of platform data on its way in.
type DataUpload struct {
	Kind wire.DataKind
	File io.Reader
	// Size is what the sender has announced, or negative.
	Size int64
	// Confirm says that it is not to be held.
	Confirm bool
}

func checkDataKind(kind wire.DataKind) error {
	if !slices.Contains(wire.DataKinds[:], kind) {
		return refuse(NotFound, "", "there is no kind of platform data %.40q; write geoip, reputation, bots or rules", kind)
	}
	return nil
}

// PutData checks a file, and stores it as its kind's next version, which is held or sets out.
// The file that is live, or on its way to be, gives that version as Unchanged.
func (s *Service) PutData(ctx context.Context, upload DataUpload) (v wire.DataVersion, err error) {
	if err := checkDataKind(upload.Kind); err != nil {
		return v, err
	}
	turn := &s.data.reading[slices.Index(wire.DataKinds[:], upload.Kind)]
	turn.Lock()
	defer turn.Unlock()
	v, warning, err := s.takeDataFile(ctx, upload)
	if v.Size >= largeData {
		defer debug.FreeOSMemory()
	}
	if err != nil {
		return v, err
	}
	return s.changeData(ctx, v.Kind, func(tx *store.Tx, pass *rollout.Pass, track *store.Track) (wire.DataVersion, error) {
		switch {
		case v.SHA256 == newestData(track).SHA256:
			return unchangedData(tx, pass, track)
		case v.SHA256 == track.Held.SHA256 && upload.Confirm:
			return confirmData(ctx, tx, pass, track)
		case v.SHA256 == track.Held.SHA256:
			return tx.DataVersion(v.Kind, track.Held.Version)
		}
		last := track.Live
		if last.SHA256 == "" {
			last = newestData(track)
		}
		before, err := tx.DataVersion(v.Kind, last.Version)
		if err != nil {
			return v, err
		}
		if v.Reason = doubtAbout(&v, &before, warning); v.Reason != "" && !upload.Confirm {
			v.State = wire.Unconfirmed
		}
		return s.addData(ctx, tx, pass, track, v, "put")
	})
}

// takeDataFile reads, checks and stores a file, and returns a version for it that has no number.
func (s *Service) takeDataFile(ctx context.Context, upload DataUpload) (v wire.DataVersion, warning string, err error) {
	var file bytes.Buffer
	if upload.Size <= wire.MaxDataBytes {
		file.Grow(int(max(upload.Size, 0)) + bytes.MinRead)
		if v.Size, err = file.ReadFrom(io.LimitReader(upload.File, wire.MaxDataBytes+1)); err != nil {
			return v, "", err
		}
	}
	if max(upload.Size, v.Size) > wire.MaxDataBytes {
		return v, "", refuse(Invalid, "", "%v", wire.ErrDataTooLarge)
	}
	facts, err := s.checkData(upload.Kind, file.Bytes())
	if bad, ok := errors.AsType[*wire.LineError](err); ok {
		return v, "", refuse(Invalid, fmt.Sprintf(wire.LinePath, bad.Line), "%s", bad.Message)
	} else if err != nil {
		return v, "", refuse(Invalid, "", "%v", err)
	}
	v.Kind, v.SHA256 = upload.Kind, fmt.Sprintf("%x", sha256.Sum256(file.Bytes()))
	v.Entries, v.Summary = facts.Entries, clip(facts.Summary, maxSentence)
	return v, facts.Warning, s.store.PutDataFile(ctx, v.SHA256, file.Bytes())
}

func (s *Service) checkData(kind wire.DataKind, content []byte) (facts DataFacts, err error) {
	s.data.checking.Lock()
	defer s.data.checking.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			s.logger.Error("the check of platform data crashed", "kind", kind, "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("reading it crashed the parser (%.200v); get the file again from its source", cause)
		}
	}()
	if s.options.CheckData == nil {
		return facts, errors.New("this control takes no platform data")
	}
	return s.options.CheckData(kind, content)
}

// doubtAbout returns why a version needs confirming, or "". before has no file if this is the first.
func doubtAbout(v, before *wire.DataVersion, warning string) string {
	far := func(a, b, slack int64) bool { return max(a, b) > 2*min(a, b) && max(a, b)-min(a, b) > slack }
	switch {
	case v.Entries == 0:
		return "it is empty"
	case warning != "" || before.SHA256 == "":
		return warning
	case far(int64(v.Entries), int64(before.Entries), slackEntries):
		return fmt.Sprintf("its entries number %s, against %s in version %d", humanize.Comma(int64(v.Entries)), humanize.Comma(int64(before.Entries)), before.Version)
	case far(v.Size, before.Size, slackBytes):
		return fmt.Sprintf("its size is %s, against %s for version %d", humanize.IBytes(uint64(v.Size)), humanize.IBytes(uint64(before.Size)), before.Version)
	}
	return ""
}
