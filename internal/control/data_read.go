package control

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/rollout"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (s *Service) viewData(ctx context.Context, view func(*store.Tx, *rollout.Pass) error) error {
	return s.store.Read(ctx, func(tx *store.Tx) error {
		pass, err := s.rules().Begin(tx, s.now())
		if err != nil {
			return err
		}
		return view(tx, pass)
	})
}

// Data says where every kind of platform data stands.
func (s *Service) Data(ctx context.Context) (list wire.DataList, err error) {
	err = s.viewData(ctx, func(_ *store.Tx, pass *rollout.Pass) error {
		known, err := pass.DataStatuses()
		for _, kind := range wire.DataKinds {
			status := wire.DataStatus{Kind: kind}
			if i := slices.IndexFunc(known, func(s wire.DataStatus) bool { return s.Kind == kind }); i >= 0 {
				status = known[i]
			}
			list.Items = append(list.Items, status)
		}
		return err
	})
	return list, err
}

// DataHistory lists the versions of a kind that are kept.
func (s *Service) DataHistory(ctx context.Context, kind wire.DataKind) (history wire.DataHistory, err error) {
	if err := checkDataKind(kind); err != nil {
		return history, err
	}
	history.Items = []wire.DataVersion{}
	err = s.viewData(ctx, func(tx *store.Tx, pass *rollout.Pass) error {
		track, err := tx.Track(kind)
		if err != nil {
			return err
		}
		versions, err := tx.DataVersions(kind, wire.MaxPageItems)
		for i := range versions {
			pass.DescribeData(track, &versions[i])
		}
		history.Items = append(history.Items, versions...)
		return err
	})
	return history, err
}

// DataVersion returns a version once it no longer rolls, or wait has passed.
func (s *Service) DataVersion(ctx context.Context, kind wire.DataKind, version uint64, wait time.Duration) (v wire.DataVersion, err error) {
	if err := checkDataKind(kind); err != nil {
		return v, err
	}
	err = s.await(ctx, wait, func() (bool, error) {
		err := s.viewData(ctx, func(tx *store.Tx, pass *rollout.Pass) error {
			track, err := tx.Track(kind)
			if err != nil {
				return err
			}
			if v, err = tx.DataVersion(kind, version); v.Kind == "" && err == nil {
				return refuse(NotFound, "", "%s has no version %d; `bulkhead data history %[1]s` lists them", kind, version)
			}
			pass.DescribeData(track, &v)
			return err
		})
		return v.State != wire.Rolling, err
	})
	return v, err
}

// DataWithDigest returns a version whose file has a digest, and is kept.
func (s *Service) DataWithDigest(ctx context.Context, sha256 string) (ref wire.DataRef, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		kept, err := tx.KeptData()
		if i := slices.IndexFunc(kept, func(ref wire.DataRef) bool { return ref.SHA256 == sha256 }); i >= 0 {
			ref = kept[i]
		} else if err == nil {
			err = errNoDataFile
		}
		return err
	})
	return ref, err
}

var errNoDataFile = refuse(NotFound, "", "that file is not kept; control has those of the newest %d versions, and any that may be returned to", wire.DataFilesKept)

// CopyDataFile writes a version's file.
func (s *Service) CopyDataFile(ctx context.Context, ref wire.DataRef, to io.Writer) error {
	err := s.store.CopyDataFile(ctx, ref, to)
	if errors.Is(err, store.ErrNoFile) {
		return errNoDataFile
	}
	return err
}
