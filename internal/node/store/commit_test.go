package store

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// listener calls a function at each announcement, which follows each step of a Commit.
type listener func()

func (l listener) TenantChanged(string) { l() }
func (l listener) HostsChanged()        { l() }

var unheard = listener(func() {})

func prepared(t *testing.T) *Store {
	s := Open(t.TempDir())
	_, err := s.Prepare()
	testkit.Check(t, err)
	return s
}

// having is the change that leaves a tenant with these hosts, or with none removes it.
func having(t *testing.T, name string, version uint64, hosts ...string) Change {
	change := Change{Tenant: name, Hosts: hosts}
	document := &tenant.Document{Name: name, Routes: []tenant.Route{{Respond: &tenant.Respond{}}}}
	for _, host := range hosts {
		document.Domains = append(document.Domains, tenant.Domain{Host: host})
	}
	if len(hosts) > 0 {
		var err error
		change.Image, err = translate.Image(document, translate.Inputs{Version: version})
		testkit.Check(t, err)
	}
	return change
}

// crash commits, but stops dead at an announcement.
func crash(s *Store, changes []Change, steps int) {
	defer func() { _ = recover() }()
	_ = s.Commit(changes, listener(func() {
		if steps--; steps == 0 {
			panic("crash")
		}
	}))
}

func TestCommitMatchesAModel(t *testing.T) {
	names := []string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"} // more than fewFiles
	hosts := []string{"*.x.test", "p.test", "q.test", "r.test", "s.test", "t.test"}
	s, owners, images, version := prepared(t), map[string]string{}, map[string][]byte{}, uint64(0)
	// One store goes through every round, so the rounds form one long history.
	rapid.Check(t, func(rt *rapid.T) {
		changed := rapid.Permutation(names).Draw(rt, "order")[:rapid.IntRange(1, len(names)).Draw(rt, "changes")]
		next, taken := maps.Clone(owners), map[string][]string{}
		for _, host := range hosts {
			if owner := owners[host]; owner == "" || slices.Contains(changed, owner) {
				next[host] = rapid.SampledFrom(append([]string{""}, changed...)).Draw(rt, host)
				taken[next[host]] = append(taken[next[host]], host)
			}
		}
		damaged, steps := rapid.SampledFrom(names).Draw(rt, "damaged"), rapid.IntRange(0, 20).Draw(rt, "steps")
		if images[damaged] != nil && slices.Contains(changed, damaged) {
			testkit.Check(t, os.Truncate(s.images+damaged, 20))
		}
		var changes []Change
		for _, name := range changed {
			version++
			changes = append(changes, having(t, name, version, taken[name]...))
			images[name] = changes[len(changes)-1].Image
		}
		owners = next

		crash(s, changes, steps) // with no steps it finishes, and the commit below is a repeat
		testkit.Check(t, s.Commit(changes, unheard))
		for _, host := range hosts {
			if owner, err := s.Owner(host); owner != owners[host] || err != nil {
				rt.Fatalf("%s belongs to %q (%v), want %q", host, owner, err, owners[host])
			}
		}
		for _, name := range names {
			if data, _ := s.Read(name); !bytes.Equal(data, images[name]) {
				rt.Fatalf("the image of %s is not the last one committed", name)
			}
		}
		if count(s.staging, 1) > 0 {
			rt.Fatal("something is left in staging")
		}
	})
}

func TestAMovingHostIsServedAtEveryStep(t *testing.T) {
	// Each tenant takes a host from the one before, and gives its own to the next.
	before := []Change{having(t, "a", 1, "p.test"), having(t, "b", 1, "q.test"), having(t, "c", 1, "r.test")}
	after := []Change{having(t, "a", 2), having(t, "b", 2, "p.test"), having(t, "c", 2, "q.test"), having(t, "d", 2, "r.test")}
	for first := range after {
		s := prepared(t)
		testkit.Check(t, s.Commit(before, unheard))
		testkit.Check(t, s.Commit(slices.Concat(after[first:], after[:first]), listener(func() {
			for _, host := range []string{"p.test", "q.test", "r.test"} {
				owner, _ := s.Owner(host)
				if img, err := s.Image(owner); err != nil || img.FindDomain([]byte(host), new(fb.Domain)) < 0 {
					t.Fatalf("starting at change %d: %s leads to %q, which lacks it", first, host, owner)
				}
			}
		})))
	}
}

func TestRemovingATenantWhoseImageIsDamagedFreesItsHosts(t *testing.T) {
	s := prepared(t)
	testkit.Check(t, s.Commit([]Change{having(t, "a", 1, "p.test")}, unheard))
	testkit.Check(t, os.Truncate(s.images+"a", 20))
	testkit.Check(t, s.Commit([]Change{having(t, "a", 2)}, unheard))
	if owner, _ := s.Owner("p.test"); owner != "" {
		t.Errorf("the host still leads to %q", owner)
	}
}

func TestAnotherWritersTidyRemovesWhatIsStaged(t *testing.T) {
	data := t.TempDir()
	s := Open(data)
	file, err := s.Stage(having(t, "a", 1, "p.test").Image)
	testkit.Check(t, err)
	testkit.Check(t, s.Tidy())
	if _, err := file.Read(); err != nil || s.Holds("a") {
		t.Fatalf("a staged image: error %v, served %v", err, s.Holds("a"))
	}
	if testkit.Check(t, Open(data).Tidy()); count(s.staging, 1) > 0 {
		t.Error("something is left in staging")
	}
}
