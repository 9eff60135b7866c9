package store

import (
	"strconv"
	"strings"
)

// Release is one version of a tenant under one version of its template, by their
// IDs. Template is 0 for a tenant that has none.
type Release struct{ Version, Template uint64 }

// ReleaseName returns the name by which nodes know a release. It includes the time
// of the newer version, since a store that is put back uses some IDs a second time.
func (tx *Tx) ReleaseName(r Release) (name string, err error) {
	// A template's tenants come in runs, and share its time.
	if newer := max(r.Version, r.Template); newer != tx.stamped.id {
		tx.stamped = stamp{id: newer}
		_, err = tx.row(`SELECT created FROM versions WHERE id = $1`, []any{newer}, &tx.stamped.created)
	}
	return strconv.FormatUint(r.Version, 10) + "." + strconv.FormatUint(r.Template, 10) + "-" + strconv.FormatInt(tx.stamped.created, 36), err
}

// stamp is when a version was made.
type stamp struct {
	id      uint64
	created int64
}

// ParseRelease returns the release with a name, and whether this store gave that name.
func (tx *Tx) ParseRelease(name string) (r Release, ours bool, err error) {
	r = releaseIn(name)
	given, err := tx.ReleaseName(r)
	return r, err == nil && r.Version != 0 && given == name, err
}

func releaseIn(name string) (r Release) {
	ids, _, _ := strings.Cut(name, "-")
	version, template, _ := strings.Cut(ids, ".")
	r.Version, _ = strconv.ParseUint(version, 10, 63)
	r.Template, _ = strconv.ParseUint(template, 10, 63)
	return r
}

// Carriers remembers flights by tenant, for as long as none changes. It reads a whole wave at
// once, since a node may hold hundreds of one's releases in each of its reports.
type Carriers map[string]Flight

// Wave returns the wave in which a tenant's named release travels, or 0.
func (c Carriers) Wave(tx *Tx, tenant, release string) (wave uint64, err error) {
	if _, known := c[tenant]; !known {
		var name string
		var f Flight
		err = tx.rows(`SELECT name, wave, version_id, template_id FROM flights WHERE wave = (SELECT wave FROM flights WHERE name = $1)`,
			[]any{tenant}, []any{&name, &f.Wave, &f.Version, &f.Template}, func() error {
				c[name] = f
				return nil
			})
	}
	if f := c[tenant]; f.Release == releaseIn(release) {
		wave = f.Wave
	}
	return wave, err
}
