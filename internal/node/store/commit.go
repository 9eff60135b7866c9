package store

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// fewChanges is the most that are synced one by one. A larger batch syncs the whole
// file system once, which is cheaper for it but waits for others' writes too.
const fewChanges = 8

// Change is a tenant's new image, or its removal.
type Change struct {
	Tenant string
	// Image is nil for a removal.
	Image []byte
	// Hosts are those of the new image.
	Hosts []string
	// Yields are those of Hosts that it takes only where no other tenant has them.
	Yields []string
	// Good says that the image is known to be good, and Quarantined why it is not to be loaded.
	Good        bool
	Quarantined string
	// Undoes says that the image being replaced is faulty or damaged, and is not to be returned to.
	Undoes bool
}

// Announcer tells the node's processes what to read again.
type Announcer interface {
	TenantChanged(tenant string)
	HostsChanged()
}

// Commit makes the changes live and durable. A tenant appears once at most. After
// a failure or a crash, committing the same changes again finishes the job.
//
// A host that moves within the batch is served throughout: its new image is in
// place before the link turns, and its old one stays until after. Only where hosts
// move in a circle is one of them unknown, between two renames.
func (s *Store) Commit(changes []Change, to Announcer) error {
	defer to.HostsChanged() // also for the links of an attempt that crashed
	b := batch{Store: s, to: to, few: len(changes) <= fewChanges, takers: map[string]*Change{}, begun: map[string]bool{}}
	for i, change := range changes {
		for _, host := range change.Hosts {
			b.takers[host] = &changes[i]
		}
	}
	err := s.stage(changes)
	for i := 0; i < len(changes) && err == nil; i++ {
		err = b.apply(&changes[i])
	}
	if err != nil {
		return errors.Join(err, s.Tidy())
	}
	return errors.Join(sync(s.images, unix.Fsync), sync(s.hosts, unix.Fsync))
}

// batch is one Commit.
type batch struct {
	*Store
	to     Announcer
	few    bool
	takers map[string]*Change // by host
	begun  map[string]bool    // by tenant
	// linked holds every link, by tenant. It is read only if an image is damaged.
	linked map[string][]string
}

// apply makes one change, after those that take hosts from it.
func (b *batch) apply(change *Change) error {
	if b.begun[change.Tenant] {
		return nil
	}
	b.begun[change.Tenant] = true
	held, err := b.held(change)
	if err != nil {
		return err
	}
	for _, host := range held {
		if taker := b.takers[host]; taker != nil {
			err = b.apply(taker)
		} else {
			err = b.unlink(host, change.Tenant)
		}
		if err != nil {
			return err
		}
	}
	if err := b.install(change); err != nil {
		return err
	}
	for _, host := range change.Hosts {
		if err := b.link(host, change.Tenant); err != nil {
			return err
		}
	}
	return nil
}

// held returns the hosts that a tenant has before its change.
func (b *batch) held(change *Change) ([]string, error) {
	old, err := b.Image(change.Tenant)
	if err == nil {
		return old.Hosts(), nil
	}
	// It is usual for a new tenant to have no image, and for the removals of a replay.
	if errors.Is(err, fs.ErrNotExist) && (change.Image != nil || !b.few) {
		return nil, nil
	}
	if b.linked == nil {
		if b.linked, err = b.links(); err != nil {
			return nil, err
		}
	}
	return b.linked[change.Tenant], nil
}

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

func (s *Store) stage(changes []Change) error {
	few := len(changes) <= fewChanges
	for _, change := range changes {
		if change.Image != nil {
			if err := writeFile(s.staging+change.Tenant, change.Image, few); err != nil {
				return err
			}
		}
	}
	if few {
		return nil
	}
	return sync(s.staging, unix.Syncfs)
}

// Tidy removes what an interrupted Commit left, and makes any folder that is lost.
func (s *Store) Tidy() error {
	if err := s.makeFolders(); err != nil {
		return err
	}
	// The folder itself stays: a full disk might not have room for it again.
	staged, err := os.ReadDir(s.staging)
	for _, file := range staged {
		err = errors.Join(err, os.RemoveAll(s.staging+file.Name()))
	}
	return err
}

func sync(folder string, call func(fd int) error) error {
	file, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer file.Close()
	return os.NewSyscallError("sync", call(int(file.Fd())))
}

func (b *batch) install(change *Change) error {
	defer b.to.TenantChanged(change.Tenant)
	path := b.images + change.Tenant
	if err := b.keepFallback(change); err != nil {
		return err
	}
	if change.Image != nil {
		if err := rename(b.staging+change.Tenant, path); err != nil {
			return err
		}
		return b.classify(change)
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// rename skips the check for a folder at the target that os.Rename makes.
func rename(from, to string) error {
	if err := unix.Rename(from, to); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// unlink removes a host, unless another tenant has taken it.
func (b *batch) unlink(host, tenant string) error {
	if owner, err := b.Owner(host); err != nil || owner != tenant {
		return err
	}
	defer b.to.HostsChanged()
	return os.Remove(b.hosts + host)
}

func (b *batch) link(host, tenant string) error {
	defer b.to.HostsChanged()
	target := "../images/" + tenant
	if err := os.Symlink(target, b.hosts+host); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if owner, _ := b.Owner(host); owner == tenant { // one that cannot be read is replaced
		return nil
	}
	staged := b.staging + ".link" // no tenant's name starts with a dot
	_ = os.Remove(staged)
	if err := os.Symlink(target, staged); err != nil {
		return err
	}
	return rename(staged, b.hosts+host)
}
