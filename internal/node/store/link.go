package store

import (
	"errors"
	"io/fs"
	"os"
)

// links returns every host, by tenant.
func (s *Store) links() (map[string][]string, error) {
	entries, err := os.ReadDir(s.hosts)
	linked := map[string][]string{}
	for _, entry := range entries {
		if tenant, err := s.Owner(entry.Name()); err == nil {
			linked[tenant] = append(linked[tenant], entry.Name())
		}
	}
	return linked, err
}

// Unlink removes a host, unless it is another tenant's. Only the writer calls it.
func (s *Store) Unlink(host, tenant string, to Announcer) error {
	if owner, err := s.Owner(host); !ValidName(host) || err == nil && owner != tenant {
		return nil
	}
	defer s.announceHosts(to)
	return os.RemoveAll(s.hosts + host)
}

func (s *Store) announceHosts(to Announcer) {
	s.hostsChanged.Store(true)
	to.HostsChanged()
}

func (b *batch) link(host, tenant string) error {
	if owner, _ := b.Owner(host); owner == tenant { // one that cannot be read is replaced
		return nil
	}
	defer b.announceHosts(b.to)
	target := "../images/" + tenant
	if err := os.Symlink(target, b.hosts+host); !errors.Is(err, fs.ErrExist) {
		return err
	}
	staged := &Staged{path: b.stagingPath()}
	defer staged.Discard()
	if err := os.Symlink(target, staged.path); err != nil {
		return err
	}
	return replace(staged.path, b.hosts+host)
}
