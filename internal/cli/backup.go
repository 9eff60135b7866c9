package cli

import "github.com/bulkhead/bulkhead/internal/control"

type backupCommand struct{}

// backupFlags are those of `control` and `run` that schedule backups. They travel as JSON.
type backupFlags struct{}

func (backupFlags) schedule() control.BackupSchedule { return control.BackupSchedule{} }
