package purge

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// MaxRecords is how many paths, prefixes and tags a tenant's file tells apart. Past
	// it, the oldest quarter give way, and everything cached before them is purged.
	MaxRecords = 16384
	// writers is how many tenants' files are written at once.
	writers = 8
)

// Record applies purges. One process calls it and RecordAll, one call at a time. When it
// returns nil they are on the disk, and every worker heeds them. It returns the tenants
// that it has purged whole. After an error, workers trust no file until a call succeeds.
func (l *Ledger) Record(purges []wire.Purge) (whole []string, err error) {
	byTenant := map[string][]wire.Purge{}
	for _, p := range purges {
		if filepath.IsLocal(p.Tenant) && p.Tenant[0] != '.' && !strings.ContainsAny(p.Tenant, "/\x00") {
			byTenant[p.Tenant] = append(byTenant[p.Tenant], p)
		}
	}
	var group errgroup.Group
	group.SetLimit(writers)
	for tenant, list := range byTenant {
		all := slices.ContainsFunc(list, func(p wire.Purge) bool { return len(p.Targets) == 0 })
		if all {
			whole = append(whole, tenant)
		}
		group.Go(func() error {
			defer l.board.Of(tenant).Add(1)
			if !all && l.extend(tenant, list) == nil {
				return nil
			}
			return l.remove(tenant)
		})
	}
	if err = group.Wait(); err == nil && len(byTenant) > 0 {
		err = syncFolder(l.tenants())
	}
	return whole, l.settle(err)
}

// RecordAll is Record for every tenant. Sweep then gives the room back.
func (l *Ledger) RecordAll() error {
	defer l.board.All.Add(1)
	trash, err := os.MkdirTemp(l.folder, "trash")
	if err == nil {
		err = os.Rename(l.tenants(), filepath.Join(trash, "tenants"))
	}
	if err != nil {
		err = unlessAbsent(os.RemoveAll(l.tenants()))
	}
	return l.settle(errors.Join(err, syncFolder(l.folder)))
}

// Sweep deletes the files that RecordAll has put aside. It may run beside any call.
func (l *Ledger) Sweep() {
	entries, _ := os.ReadDir(l.folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "trash") {
			_ = os.RemoveAll(filepath.Join(l.folder, entry.Name()))
		}
	}
}

// Forget drops the file of a tenant that has been deleted. It may run beside any call.
func (l *Ledger) Forget(tenant string) {
	if os.Remove(l.path(tenant)) == nil {
		l.board.Of(tenant).Add(1)
	}
}

// Vouch ends the wait of a node that has just started.
func (l *Ledger) Vouch() { l.board.Vouched.Store(true) }

func (l *Ledger) settle(err error) error {
	if was := l.board.Unrecorded.Swap(err != nil); was || err != nil {
		l.board.All.Add(1)
	}
	return err
}

// remove leaves a tenant with no file. One that has none needs no write, even on a read-only disk.
func (l *Ledger) remove(tenant string) error {
	if _, err := os.Lstat(l.path(tenant)); err != nil {
		return unlessAbsent(err)
	}
	return os.RemoveAll(l.path(tenant))
}

var errExhausted = errors.New("the series has no marks left")

func (l *Ledger) extend(tenant string, purges []wire.Purge) error {
	r, err := l.read(tenant)
	if err != nil {
		return unlessAbsent(err)
	}
	if int(r.mark.count())+len(purges) > maxCount {
		return errExhausted
	}
	r.add(purges)
	draft, err := writeDraft(l.tenants(), r.encode(), true)
	if err != nil {
		return err
	}
	if err = os.Rename(draft, l.path(tenant)); err != nil {
		_ = os.Remove(draft)
	}
	return err
}

// add gives each purge a count of its own, so that a replay after a crash gives the same.
func (r *record) add(purges []wire.Purge) {
	fresh := map[key]uint32{}
	for _, p := range purges {
		r.mark++
		for _, target := range p.Targets {
			scope := everyHost
			if target.Host != "" {
				scope = hash(hostKey, target.Host)
			}
			if target.Tag != "" {
				fresh[anyTag.within(scope)] = r.mark.count()
			}
			fresh[r.keyOf(target).within(scope)] = r.mark.count()
		}
	}
	r.merge(fresh)
	if r.size() > MaxRecords {
		r.fold()
	}
}

// keyOf also notes the length of a prefix.
func (r *record) keyOf(target wire.PurgeTarget) key {
	if target.Tag != "" {
		return hash(tagKey, target.Tag)
	}
	// With its star, so that "/a/.*" keeps its dot.
	path := route.Normalise(target.Path)
	// A target of a kind that this release does not know has no path, and purges all.
	if target.Path != "" && !strings.HasSuffix(target.Path, "*") {
		return hash(pathKey, path)
	}
	path = strings.TrimSuffix(path, "*")
	path = path[:min(len(path), maxPrefix)]
	r.lengths[len(path)/8] |= 1 << (len(path) % 8)
	return hash(prefixKey, path)
}

func appendEntry(entries []byte, k key, count uint32) []byte {
	return le.AppendUint32(le.AppendUint64(entries, uint64(k)), count)
}

func (r *record) merge(fresh map[key]uint32) {
	merged, next := make([]byte, 0, len(r.entries)+len(fresh)*entrySize), 0
	for _, k := range slices.Sorted(maps.Keys(fresh)) {
		for ; next < r.size(); next++ {
			if old, count := r.entry(next); old > k {
				break
			} else if old < k {
				merged = appendEntry(merged, old, count)
			}
		}
		merged = appendEntry(merged, k, fresh[k])
	}
	r.entries = append(merged, r.entries[next*entrySize:]...)
}

// fold raises the floor over all but the latest entries.
func (r *record) fold() {
	counts := make([]uint32, r.size())
	for i := range counts {
		_, counts[i] = r.entry(i)
	}
	slices.Sort(counts)
	r.floor = counts[len(counts)-MaxRecords*3/4-1]
	var kept []byte
	for i := range r.size() {
		if k, count := r.entry(i); count > r.floor {
			kept = appendEntry(kept, k, count)
		}
	}
	r.entries = kept
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return unlessAbsent(err)
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}
