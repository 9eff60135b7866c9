package store

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"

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
	// Hosts are those of the new image, sorted.
	Hosts []string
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
// place before the link turns, and its old one stays until after.
func (s *Store) Commit(changes []Change, to Announcer) error {
	if err := s.stage(changes); err != nil {
		return errors.Join(err, s.ClearStaging())
	}
	lost := make([][]string, len(changes))
	for i, change := range changes {
		if lost[i] = s.lostHosts(change); len(lost[i]) == 0 {
			if err := s.install(change, to); err != nil {
				return err
			}
		}
	}
	if err := s.relink(changes, lost, to); err != nil {
		return err
	}
	for i, change := range changes {
		if len(lost[i]) > 0 {
			if err := s.install(change, to); err != nil {
				return err
			}
		}
	}
	return errors.Join(sync(s.images, unix.Fsync), sync(s.hosts, unix.Fsync))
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

// ClearStaging removes what an interrupted Commit left.
func (s *Store) ClearStaging() error {
	if err := os.RemoveAll(s.staging); err != nil {
		return err
	}
	return os.Mkdir(s.staging, 0o700)
}

func sync(folder string, call func(fd int) error) error {
	file, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer file.Close()
	return os.NewSyscallError("sync", call(int(file.Fd())))
}

// lostHosts returns the hosts that the tenant has now and will not have. A damaged
// image cannot say; its links then stay, and lead to a 404 until they are claimed.
func (s *Store) lostHosts(change Change) []string {
	old, err := s.Image(change.Tenant)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(old.Hosts(), func(host string) bool {
		_, kept := slices.BinarySearch(change.Hosts, host)
		return kept
	})
}

func (s *Store) install(change Change, to Announcer) error {
	defer to.TenantChanged(change.Tenant)
	path := s.images + change.Tenant
	if change.Image != nil {
		return rename(s.staging+change.Tenant, path)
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

func (s *Store) relink(changes []Change, lost [][]string, to Announcer) error {
	defer to.HostsChanged()
	for _, change := range changes {
		for _, host := range change.Hosts {
			if err := s.link(host, change.Tenant); err != nil {
				return err
			}
		}
	}
	for i, change := range changes {
		for _, host := range lost[i] {
			owner, err := s.Owner(host)
			if err == nil && owner == change.Tenant {
				err = os.Remove(s.hosts + host)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) link(host, tenant string) error {
	target := "../images/" + tenant
	if err := os.Symlink(target, s.hosts+host); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if owner, err := s.Owner(host); err != nil || owner == tenant {
		return err
	}
	staged := s.staging + ".link" // no tenant's name starts with a dot
	_ = os.Remove(staged)
	if err := os.Symlink(target, staged); err != nil {
		return err
	}
	return rename(staged, s.hosts+host)
}

// Cursor is how far the store has followed a change log.
type Cursor struct {
	Log string `json:"log"`
	Seq uint64 `json:"seq"`
}

// Cursor returns the cursor last saved. A lost one is zero, which costs a replay.
func (s *Store) Cursor() Cursor {
	var cursor Cursor
	if data, err := os.ReadFile(s.root + "cursor"); err != nil || json.Unmarshal(data, &cursor) != nil {
		return Cursor{}
	}
	return cursor
}

// SaveCursor records that all up to cursor has been committed.
func (s *Store) SaveCursor(cursor Cursor) error {
	data, err := json.Marshal(cursor)
	if err == nil {
		err = writeFile(s.root+"cursor.new", data, true)
	}
	if err != nil {
		return err
	}
	return rename(s.root+"cursor.new", s.root+"cursor")
}
