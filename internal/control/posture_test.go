package control

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestPostureReadsTheStoreAndKeepsItsRecords(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		s, ctx := open(t, Options{Database: url}), t.Context()
		ending, gone := site("ending", "ending.example.com", "sound.test"), site("gone", "gone.example.com")
		pair := testkit.NewAuthority(t).Sign(t, &x509.Certificate{DNSNames: []string{"ending.example.com"}, NotAfter: time.Now().Add(time.Hour)})
		ending.Document.Domains[0].Cert, ending.Document.Domains[0].Key = pair.Cert, pair.Key
		list := []wire.Put{app("web"), ending, gone}
		for i := range 8 {
			list = append(list, member(fmt.Sprint("m", i), "web"))
		}
		must(s.Apply(ctx, puts(list...)))
		must(s.Apply(ctx, wire.ApplyRequest{Delete: []wire.Ref{wire.TenantRef("gone")}}))
		findings := func(query wire.PostureQuery) (got string) {
			for _, f := range must(s.Posture(ctx, query)).Checks[0].Findings {
				got += fmt.Sprintf("%s %s %d;", f.Subject, f.Part, f.Tenants)
			}
			return got
		}
		for _, c := range []struct{ check, tenant, want string }{
			{"single-origin", "", "template/app web 8;tenant/ending default 0;"},
			{"single-origin", "m7", "tenant/m7 web 0;"},
			{"expiring-certificate", "", "tenant/ending ending.example.com 0;"},
			{"expiring-certificate", "ending", "tenant/ending ending.example.com 0;"},
			{"expiring-certificate", "m7", ""},
			{"stale-backup", "", "control  0;"},
		} {
			if got := findings(wire.PostureQuery{Check: c.check, Tenant: c.tenant}); got != c.want {
				t.Errorf("%+v: got %q", c, got)
			}
		}
		// The local CA renews its own, however near their end is taken to be.
		if got := findings(wire.PostureQuery{Check: "expiring-certificate", CertificateEnd: "999d"}); got != "tenant/ending ending.example.com 0;" {
			t.Errorf("got %q", got)
		}
		left, leave := context.WithCancel(ctx)
		leave()
		if _, err := s.Posture(left, wire.PostureQuery{}); !errors.Is(err, context.Canceled) {
			t.Errorf("with the caller gone: %v", err)
		}

		must(s.RecordDrill(ctx, wire.DrillResult{Name: "zone-down", Passed: true}))
		if d := must(s.RecordDrill(ctx, wire.DrillResult{Name: "zone-down"})).Items; len(d) != 1 || d[0].Passed.IsZero() || d[0].Failed.Before(d[0].Passed) {
			t.Errorf("got %+v", d)
		}
		backupFile(t, s)
		if got := findings(wire.PostureQuery{Check: "stale-backup"}); got != "" {
			t.Errorf("after a backup: %q", got)
		}
	})
}

func TestEveryWayOfBackingUpIsRecorded(t *testing.T) {
	t.Parallel()
	s, ctx := open(t, Options{}), t.Context()
	recorded := func(s *Service) bool {
		at, _, err := s.Upkeep(ctx)
		check(t, err)
		// A record from the future gives way to any other.
		check(t, s.store.Write(ctx, func(tx *store.Tx) error { return tx.NoteBackup(time.UnixMilli(0), time.UnixMilli(0)) }))
		return !at.IsZero()
	}
	_, closed := io.Pipe()
	check(t, closed.Close())
	if s.Backup(ctx, closed) == nil || recorded(s) {
		t.Error("a backup that failed is on record")
	}
	options := s.options
	options.Logger = s.logger
	if check(t, BackupOffline(ctx, options, io.Discard)); !recorded(s) {
		t.Error("an offline backup is not on record")
	}
	scheduler := &Service{store: s.store, logger: s.logger, options: Options{Backups: BackupSchedule{Every: time.Hour}}}
	folder := backupFolder{path: t.TempDir(), suffix: ".backup"}
	for _, which := range []string{"makes", "finds"} {
		if must(scheduler.backUpIfDue(ctx, folder, time.Now())); !recorded(s) {
			t.Errorf("a backup that the schedule %s is not on record", which)
		}
	}
	restored := open(t, Options{})
	if must(restoreFile(t, restored, backupFile(t, s), s.store.Key(), "")); !recorded(restored) {
		t.Error("the backup that a store came from is not on record")
	}
}
