package purge

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

var (
	errDamaged    = errors.New("the record of purges is damaged")
	errUnrecorded = errors.New("the record lacks a purge")
)

// tenants is the folder of the tenants' files.
func (l *Ledger) tenants() string { return filepath.Join(l.folder, "tenants") }

func (l *Ledger) path(tenant string) string { return filepath.Join(l.tenants(), tenant) }

func (l *Ledger) read(tenant string) (record, error) {
	data, err := os.ReadFile(l.path(tenant))
	if err != nil {
		return record{}, err
	}
	r, ok := decode(data)
	if !ok {
		return record{}, errDamaged
	}
	return r, nil
}

// readOrStart returns a tenant's record, and starts a series where there is no sound one.
// That needs no sync: a file that a crash loses or tears only purges the tenant.
func (l *Ledger) readOrStart(tenant string) (record, error) {
	if l.board.Unrecorded.Load() {
		return record{}, errUnrecorded
	}
	r, err := l.read(tenant)
	damaged := errors.Is(err, errDamaged)
	if !damaged && !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	if err := os.MkdirAll(l.tenants(), 0o700); err != nil {
		return r, err
	}
	r = newRecord()
	draft, err := writeDraft(l.tenants(), r.encode(), false)
	if err != nil {
		return r, err
	}
	defer os.Remove(draft)
	if damaged {
		err = os.Rename(draft, l.path(tenant))
	} else if err = os.Link(draft, l.path(tenant)); errors.Is(err, fs.ErrExist) {
		return l.read(tenant)
	}
	if err == nil {
		l.board.Of(tenant).Add(1) // another worker may hold the series that was lost
	}
	return r, err
}

// writeDraft returns the path of a new file, whose name is no tenant's.
func writeDraft(folder string, data []byte, durable bool) (string, error) {
	file, err := os.CreateTemp(folder, ".draft")
	if err != nil {
		return "", err
	}
	if _, err = file.Write(data); err == nil && durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
	}
	return file.Name(), err
}
