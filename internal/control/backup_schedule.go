package control

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/pace"
)

const (
	backupPrefix = "bulkhead-"
	backupTime   = "20060102T150405.000Z"
	// backupRetry is the longest wait after a scheduled backup has failed.
	backupRetry = time.Minute
	// abandonedAfter is when an unfinished backup's file counts as a dead control's.
	abandonedAfter = time.Hour
)

// BackupSchedule says when backups are made and how many are kept. With no Every, none is.
type BackupSchedule struct {
	// Dir defaults to Data/backups.
	Dir   string
	Every time.Duration
	// Keep is at least 1.
	Keep int
}

// backupFolder holds one store's scheduled backups. Their names end in part of the store's
// ID, so a control that starts on an empty database never pushes out the lost one's.
type backupFolder struct{ path, suffix string }

// keepBackingUp makes the scheduled backups, and takes up what any control restores.
func (s *Service) keepBackingUp(ctx context.Context) {
	var following sync.WaitGroup
	defer following.Wait()
	if s.options.Database != "" {
		following.Go(func() { s.followAuthority(ctx) })
	}
	schedule := s.options.Backups
	if schedule.Every <= 0 {
		return
	}
	folder := backupFolder{path: schedule.Dir, suffix: "-" + s.store.Log()[:8] + ".backup"}
	if folder.path == "" {
		folder.path = filepath.Join(s.options.Data, "backups")
	}
	// A new store's first backup waits, so that an empty one is not the newest in the folder.
	var wait time.Duration
	if blank, _ := s.blank(ctx); blank {
		wait = schedule.Every
	}
	for pace.Sleep(ctx, wait) {
		var err error
		if wait, err = s.backUpIfDue(ctx, folder, time.Now()); err != nil && ctx.Err() == nil {
			wait = min(schedule.Every, backupRetry)
			s.logger.Error("a scheduled backup failed", "error", err, "retry_in", wait)
		}
	}
}

// backUpIfDue returns the time until the next backup. The folder itself is the record of
// the last, so a restart does not put it off, and controls that share one take turns.
func (s *Service) backUpIfDue(ctx context.Context, folder backupFolder, now time.Time) (time.Duration, error) {
	schedule := s.options.Backups
	if err := os.MkdirAll(folder.path, 0o700); err != nil {
		return 0, err
	}
	made, err := folder.survey()
	if err != nil {
		return 0, err
	}
	for _, at := range made {
		// One from far ahead was made under a wrong clock.
		if age := now.Sub(at); age.Abs() < schedule.Every {
			s.noteBackup(ctx, at) // An earlier release may have made it.
			return schedule.Every - age, nil
		}
	}
	path := folder.file(now)
	err = store.StreamFile(path, 0o600, func(to io.Writer) error { return s.backUp(ctx, to, "scheduled, to "+path) })
	if err != nil {
		return 0, err
	}
	s.noteBackup(ctx, now)
	s.logger.Info("made a backup", "file", path)
	for _, at := range made[:max(len(made)+1-max(schedule.Keep, 1), 0)] {
		if err := os.Remove(folder.file(at)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return 0, err
		}
	}
	return time.Until(now.Add(schedule.Every)), nil
}

func (f backupFolder) file(at time.Time) string {
	return filepath.Join(f.path, backupPrefix+at.UTC().Format(backupTime)+f.suffix)
}

// survey returns the times of the backups, oldest first, and removes abandoned files.
func (f backupFolder) survey() (made []time.Time, err error) {
	entries, err := os.ReadDir(f.path)
	for _, entry := range entries {
		name := entry.Name()
		if at, err := time.Parse(backupTime, strings.TrimSuffix(strings.TrimPrefix(name, backupPrefix), f.suffix)); err == nil && filepath.Base(f.file(at)) == name {
			made = append(made, at)
		} else if strings.HasPrefix(name, "."+backupPrefix) && strings.Contains(name, f.suffix+"-") {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
				_ = os.Remove(filepath.Join(f.path, name))
			}
		}
	}
	return made, err
}
