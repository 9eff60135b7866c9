package store

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/image"
)

// Change is a tenant's new image, or its removal.
type Change struct {
	Tenant string
	// Image is nil for a removal.
	Image []byte
	// Staged holds Image on disk. Commit sets it where it is nil.
	Staged *Staged
	// Present says that Image is in place already, so only its links and its class are set.
	Present bool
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

// Commit stages the changes, installs them and makes them durable.
func (s *Store) Commit(changes []Change, to Announcer) (err error) {
	changes = slices.Clone(changes)
	files := make([]*Staged, len(changes))
	defer func() {
		for _, file := range files {
			file.Discard()
		}
	}()
	for i := range changes {
		change := &changes[i]
		if change.Image != nil && !change.Present && change.Staged == nil {
			if change.Staged, err = s.Stage(change.Image); err != nil {
				return err
			}
		}
		files[i] = change.Staged
	}
	s.Flush(files)
	if err := s.Install(changes, to); err != nil {
		return err
	}
	return s.Sync()
}

// Install makes live the changes, whose new images have been given to Flush. A tenant
// appears once at most. After a failure or a crash, making the same changes again
// finishes the job. One goroutine installs at a time.
//
// A host that moves within the batch is served throughout: its new image is in
// place before the link turns, and its old one stays until after. Only where hosts
// move in a circle is one of them unknown, between two renames.
func (s *Store) Install(changes []Change, to Announcer) error {
	b := batch{Store: s, to: to, takers: map[string]*Change{}, begun: map[string]bool{}}
	defer b.retire()
	for i := range changes {
		if err := b.add(&changes[i]); err != nil {
			return err
		}
	}
	var err error
	for i := 0; i < len(changes) && err == nil; i++ {
		err = b.apply(&changes[i])
	}
	// Last, since any change of the batch may set a host free.
	for i := 0; i < len(changes) && err == nil; i++ {
		err = b.linkYields(&changes[i])
	}
	if err != nil {
		return errors.Join(err, s.makeFolders())
	}
	s.recertifyFallbacks(b.recertified)
	return nil
}

// batch is one Install.
type batch struct {
	*Store
	to     Announcer
	takers map[string]*Change // by host
	begun  map[string]bool    // by tenant
	// linked holds every link, by tenant. It is read only if an image is damaged.
	linked map[string][]string
	// retained are the descriptors of files that it may have unlinked.
	retained []int
	// recertified are the tenants that it has given other certificates.
	recertified []string
}

func (b *batch) add(change *Change) error {
	yields := setOf(change.Yields)
	for _, host := range change.Hosts {
		if !yields[host] {
			b.takers[host] = change
		}
	}
	if change.Staged == nil {
		return nil
	}
	return change.Staged.Wait()
}

func setOf(hosts []string) map[string]bool {
	if len(hosts) == 0 {
		return nil
	}
	set := make(map[string]bool, len(hosts))
	for _, host := range hosts {
		set[host] = true
	}
	return set
}

// apply makes one change, after those that take hosts from it.
func (b *batch) apply(change *Change) error {
	if b.begun[change.Tenant] {
		return nil
	}
	b.begun[change.Tenant] = true
	old, held, err := b.held(change)
	if err != nil {
		return err
	}
	kept := setOf(change.Hosts)
	for _, host := range held {
		if taker := b.takers[host]; taker != nil {
			err = b.apply(taker)
		} else if !kept[host] {
			err = b.Unlink(host, change.Tenant, b.to)
		}
		if err != nil {
			return err
		}
	}
	if err := b.install(change, old); err != nil {
		return err
	}
	for _, host := range change.Hosts {
		if b.takers[host] != change {
			continue
		}
		if err := b.link(host, change.Tenant); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) linkYields(change *Change) error {
	if len(change.Yields) == 0 {
		return nil
	}
	for _, host := range change.Hosts {
		if b.takers[host] != nil {
			continue
		}
		if owner, _ := b.Owner(host); b.Holds(owner) { // a link that cannot be read is nobody's
			continue
		}
		if err := b.link(host, change.Tenant); err != nil {
			return err
		}
	}
	return nil
}

// held returns the sound image that a change replaces, if there is one, and the hosts
// that its tenant may lose. Those of an image that is lost are not known: the agent
// removes each when it is next asked for.
func (b *batch) held(change *Change) (old *image.Image, hosts []string, err error) {
	if change.Present {
		return nil, nil, nil
	}
	if old, err = b.Image(change.Tenant); err == nil {
		return old, old.Hosts(), nil
	}
	if errors.Is(err, fs.ErrNotExist) || change.Undoes {
		return nil, nil, nil
	}
	if b.linked == nil {
		if b.linked, err = b.links(); err != nil {
			return nil, nil, err
		}
	}
	return nil, b.linked[change.Tenant], nil
}

func (b *batch) install(change *Change, old *image.Image) error {
	// Also for an image that is present: a writer may have died before it could say so.
	defer b.to.TenantChanged(change.Tenant)
	if change.Good {
		b.retain(b.root + goodFolder + change.Tenant)
	}
	if change.Present {
		return b.classify(change)
	}
	path := b.images + change.Tenant
	if old != nil {
		b.retain(path)
		b.retain(b.root + previousFolder + change.Tenant)
		b.retain(b.root + elderFolder + change.Tenant)
	}
	if err := b.keepFallback(change, old); err != nil {
		return err
	}
	defer b.imagesMoved.Store(true)
	if change.Image == nil {
		return os.RemoveAll(path)
	}
	var next *image.Image
	if old != nil {
		next, _ = image.Open(change.Image)
	}
	b.date(change, sameRelease(old, next))
	if err := replace(change.Staged.path, path); err != nil {
		return err
	}
	if change.Staged.path = ""; next != nil && recertified(old, next) {
		b.recertified = append(b.recertified, change.Tenant)
	}
	return b.classify(change)
}

// replace renames over whatever damage has put at the target.
func replace(from, to string) error {
	err := rename(from, to)
	if errors.Is(err, unix.EISDIR) && os.RemoveAll(to) == nil {
		return rename(from, to)
	}
	return err
}

// rename skips the check for a folder at the target that os.Rename makes.
func rename(from, to string) error {
	if err := unix.Rename(from, to); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}
