package control

import "context"

// BackupSchedule says when backups are made and how many are kept.
type BackupSchedule struct{}

func (s *Service) keepBackingUp(ctx context.Context) {}
