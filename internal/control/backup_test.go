package control

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/testkit/acmetest"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func backupFile(t *testing.T, s *Service) []byte {
	var file bytes.Buffer
	check(t, s.Backup(t.Context(), &file))
	return file.Bytes()
}

func restoreFile(t *testing.T, s *Service, file []byte, key *store.Key, confirm string) (*wire.Restored, error) {
	return s.Restore(t.Context(), RestoreRequest{Backup: bytes.NewReader(file), Key: key, Confirm: confirm, Report: func(wire.RestoreEvent) {}})
}

func restoredHead(t *testing.T, s *Service, name string) (head store.Head, body []byte) {
	check(t, s.store.Read(t.Context(), func(tx *store.Tx) (err error) {
		head = must(tx.Head(wire.TenantRef(name)))
		body, err = tx.Body(wire.TenantRef(name), head.VersionID)
		return err
	}))
	return head, body
}

// Every later release must restore these files, so they are never made again.
func TestBackupsOfEarlierReleasesRestore(t *testing.T) {
	t.Parallel()
	key := must(store.ReadKey("testdata/backup-test.key"))
	for _, path := range must(filepath.Glob("testdata/*.backup")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			testkit.Databases(t, func(t *testing.T, url string) {
				dns := must(acmetest.StartDNS())
				defer dns.Close()
				domains := DomainOptions{Resolver: netip.MustParseAddrPort(dns.Addr)}
				s, file := open(t, Options{Database: url, Token: "the-running-token", Domains: domains}), must(os.ReadFile(path))
				if _, err := restoreFile(t, s, file, nil, ""); !errors.Is(err, store.ErrWrongKey) {
					t.Fatalf("with the store's own key: %v", err)
				}
				if r := must(restoreFile(t, s, file, key, "")); r.Mode != wire.Loaded || r.Tenants != 2 || r.Templates != 1 {
					t.Fatalf("got %+v", r)
				}
				if head, body := restoredHead(t, s, "shop"); head.Version != 2 || !bytes.Contains(body, []byte(`"two"`)) {
					t.Errorf("shop is %+v: %s", head, body)
				}
				testkit.Eventually(t, "every domain is counted", func() bool {
					status := must(s.Status(t.Context()))
					states := status.Certificates.States
					return states[wire.CertificateValid]+states[wire.CertificateNone]+states[wire.CertificateExpired] == status.Domains
				})
				if !s.isOperator("the-running-token") || s.isOperator("token-of-the-golden-backup") {
					t.Error("the operator's token is not the running control's")
				}
				if strings.HasSuffix(path, "10.backup") {
					pending, issued := must(s.Domain(t.Context(), "pending.example.org", "")), must(s.Domain(t.Context(), "shop.example.com", ""))
					if pending.Certificate.State != wire.CertificatePending || issued.Certificate.Source != wire.SourceACME {
						t.Errorf("got %+v and %+v", pending, issued)
					}
				}
				if strings.HasSuffix(path, "11.backup") {
					var list strings.Builder
					check(t, s.CopyDataFile(t.Context(), must(s.Data(t.Context())).Items[1].Live.DataRef, &list))
					if list.String() != "192.0.2.0/24\n" {
						t.Errorf("the reputation list is %q", list.String())
					}
				}
				if strings.HasSuffix(path, "16.backup") {
					_, body := restoredHead(t, s, "shop")
					drains, tokens := must(s.Status(t.Context())).Drains, must(s.Tokens(t.Context(), "", 10)).Items
					if !bytes.Contains(body, []byte(`"critical":true`)) || len(drains) != 1 || !slices.ContainsFunc(tokens, func(k wire.Token) bool { return k.Tunnel == "office" }) {
						t.Errorf("shop is %s, with drains %+v and tokens %+v", body, drains, tokens)
					}
				}
				// A node's seed opens under the fleet's, which is now under another key.
				if strings.HasSuffix(path, "18.backup") {
					if layers := must(s.Where(t.Context(), "shop.test")).Layers; len(layers) != 1 || !slices.Equal(layers[0].Workers, []int{0, 2}) {
						t.Errorf("shop's shards are %+v", layers)
					}
				}
				if r := must(restoreFile(t, s, file, key, "")); r.Mode != wire.Applied || r.Outcomes[wire.Unchanged] != 3 {
					t.Errorf("a second time: %+v", r)
				}
			})
		})
	}
}

func TestEveryControlTakesUpTheRestoredCA(t *testing.T) {
	t.Parallel()
	lost := open(t, Options{})
	apply(t, lost, puts(site("shop", "shop.test")), "created")
	url := testkit.Postgres(t)
	first := open(t, Options{Database: url})
	second := open(t, Options{Database: url, KeyFile: first.options.KeyPath()})
	must(restoreFile(t, first, backupFile(t, lost), lost.store.Key(), ""))
	root := func(s *Service) string { return string(must(os.ReadFile(filepath.Join(s.options.Data, rootFile)))) }
	testkit.Eventually(t, "both have the backup's CA", func() bool { return root(first) == root(lost) && root(second) == root(lost) })
}

func TestRestoreUndoesChangesThatAreValidOnlyTogether(t *testing.T) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		s := open(t, Options{Database: url})
		// The filling puts a and z, which swap hosts, in different batches.
		request := puts(app("old"), member("member", "old"), site("a", "one.example"), site("z", "two.example"), site("gone", "three.example"))
		for i := range mergeItems {
			request.Put = append(request.Put, site(fmt.Sprint("filling", i), fmt.Sprintf("f%d.example", i)))
		}
		must(s.Apply(t.Context(), request))
		file := backupFile(t, s)
		request = puts(app("new"), member("member", "new"), site("a", "two.example"), site("z", "one.example"), site("later", "three.example"))
		request.Delete = []wire.Ref{wire.TenantRef("gone")}
		apply(t, s, request, "updated updated updated updated created deleted")

		_, err := restoreFile(t, s, file, nil, "")
		surplus, asked := errors.AsType[*wire.Surplus](err)
		if !asked || !slices.Equal(surplus.First, []wire.Ref{wire.TenantRef("later")}) {
			t.Fatalf("got %v, want to be asked about one tenant", err)
		}
		// A yes does not cover a tenant that came after the question.
		apply(t, s, puts(site("latest", "four.example")), "created")
		_, err = restoreFile(t, s, file, nil, surplus.Confirm)
		if surplus, asked = errors.AsType[*wire.Surplus](err); !asked || surplus.Tenants != 2 {
			t.Fatalf("got %v, want to be asked about two", err)
		}
		want := map[wire.Outcome]int{wire.Created: 1, wire.Updated: 4, wire.Deleted: 2, wire.Unchanged: mergeItems}
		if got := must(restoreFile(t, s, file, nil, surplus.Confirm)).Outcomes; !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestARestrictionSurvivesARestore(t *testing.T) {
	t.Parallel()
	public := func(name string) wire.Put {
		put := site(name, name+".example")
		put.Document.Origins[0].URL = "http://origin.example"
		return put
	}
	lost, blank, used := open(t, Options{}), open(t, Options{}), open(t, Options{})
	for _, name := range []string{"absent", "same"} {
		must(lost.Apply(WithActor(t.Context(), Actor{Name: name, Tenant: name}), puts(public(name))))
	}
	apply(t, used, puts(public("same")), "created")
	for _, s := range []*Service{blank, used} {
		mode := must(restoreFile(t, s, backupFile(t, lost), lost.store.Key(), "")).Mode
		for _, name := range []string{"absent", "same"} {
			if head, _ := restoredHead(t, s, name); !head.Restricted {
				t.Errorf("%s: tenant %s is no longer restricted", mode, name)
			}
		}
	}
}

func TestScheduledBackupsPushOutOnlyTheirOwn(t *testing.T) {
	t.Parallel()
	s, folder := open(t, Options{}), backupFolder{path: t.TempDir(), suffix: "-ours.backup"}
	s = &Service{store: s.store, logger: s.logger, options: Options{Backups: BackupSchedule{Every: time.Hour, Keep: 2}}}
	start := time.Now().Add(-24 * time.Hour)
	others := []string{backupFolder{folder.path, "-lost.backup"}.file(start.Add(-time.Hour)), filepath.Join(folder.path, "notes")}
	for _, path := range others {
		check(t, os.WriteFile(path, nil, 0o600))
	}
	for half := range 6 {
		must(s.backUpIfDue(t.Context(), folder, start.Add(time.Duration(half)*30*time.Minute)))
	}
	want := []string{others[0], folder.file(start.Add(time.Hour)), folder.file(start.Add(2 * time.Hour)), others[1]}
	if got := must(filepath.Glob(filepath.Join(folder.path, "*"))); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
