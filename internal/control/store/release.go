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

// WaveCarrying returns the wave in which a tenant's named release travels, or 0.
func (tx *Tx) WaveCarrying(tenant, release string) (wave uint64, err error) {
	r := releaseIn(release)
	_, err = tx.row(`SELECT wave FROM flights WHERE name = $1 AND version_id = $2 AND template_id = $3`,
		[]any{tenant, r.Version, r.Template}, &wave)
	return wave, err
}
