package control

import (
	"context"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const maxDrillName = 63

// RecordDrill notes that a drill has just ended, and returns all records. It takes any name
// of the right form, since the command may be of a later release, or the drill a user's own.
func (s *Service) RecordDrill(ctx context.Context, result wire.DrillResult) (list wire.DrillList, err error) {
	name, outcome := result.Name, "failed"
	if name == "" || len(name) > maxDrillName || name[0] == '-' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return list, refuse(Invalid, "name", "this is not a drill's name; use 1 to %d of a-z, 0-9 and hyphen, as in zone-down", maxDrillName)
	}
	if result.Passed {
		outcome = "passed"
	}
	err = s.store.Write(ctx, func(tx *store.Tx) (err error) {
		if err := tx.NoteDrill(result, time.Now()); err != nil {
			return err
		}
		if list.Items, err = tx.Drills(); err != nil {
			return err
		}
		return audit(tx, ActorOf(ctx), "record", "drill/"+name, outcome)
	})
	return list, err
}

// Drills lists the drills that have been recorded.
func (s *Service) Drills(ctx context.Context) (list wire.DrillList, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		list.Items, err = tx.Drills()
		return err
	})
	return list, err
}

// Upkeep returns when the last backup began, and when a drill last passed. Either may be zero.
func (s *Service) Upkeep(ctx context.Context) (backup, drill time.Time, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		if backup, err = tx.LastBackup(); err != nil {
			return err
		}
		records, err := tx.Drills()
		for _, record := range records {
			if record.Passed.After(drill) {
				drill = record.Passed
			}
		}
		return err
	})
	return backup, drill, err
}
