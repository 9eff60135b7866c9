package store

import (
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Head is a document's stored version: its newest, unless that failed and the
// document returned to an earlier one. The zero Head is that of a name which was
// never used.
type Head struct {
	Version uint64
	// Latest is the highest version number that the document has had.
	Latest uint64
	// VersionID identifies the version, and its rollout, in the whole store.
	VersionID uint64
	// Live is false where the version is a deletion.
	Live bool
	// Failed says that the version's rollout failed, and there was none to return to.
	Failed bool
	Source Source
	// Restricted says that a tenant's token has written the tenant.
	Restricted bool
}

// Source is the file that a document came from, and a digest of what the file
// last gave. It is zero for a document that no file gave.
type Source struct {
	Path   string
	Digest []byte
}

// Head returns the stored version of a document, without its body.
func (tx *Tx) Head(ref wire.Ref) (Head, error) {
	var h Head
	_, err := tx.row(`SELECT d.version, d.latest, d.version_id, d.live, r.version_id IS NOT NULL, d.source, d.source_digest, d.restricted
		FROM documents d LEFT JOIN rejections r ON r.version_id = d.version_id WHERE d.kind = $1 AND d.name = $2`,
		[]any{string(ref.Kind), ref.Name},
		&h.Version, &h.Latest, &h.VersionID, &h.Live, &h.Failed, &h.Source.Path, &h.Source.Digest, &h.Restricted)
	return h, err
}

// Body returns the body of one of ref's versions: nil for a deletion.
func (tx *Tx) Body(ref wire.Ref, versionID uint64) ([]byte, error) {
	var sealed []byte
	if _, err := tx.row(`SELECT sealed FROM versions WHERE id = $1`, []any{versionID}, &sealed); err != nil {
		return nil, err
	}
	return tx.unseal(sealed, string(ref.Kind), ref.Name)
}

// Revision is the next version of a document.
type Revision struct {
	wire.Ref
	// Previous is the document's Head in this transaction.
	Previous Head
	// Body is nil for a deletion.
	Body     []byte
	Template string
	Hosts    []string
	Source   Source
	Time     time.Time
	// Restricted says that a tenant's token makes this version. It stays set from then on.
	Restricted bool
	// Actor made the version, and Note says how, where it was not a plain write.
	Actor, Note string
	// Critical is the document's own.
	Critical *bool
}

// Append stores a version, and makes it the document's head.
func (tx *Tx) Append(r Revision) (Head, error) {
	r.Restricted = r.Restricted || r.Previous.Restricted
	version, id := r.Previous.Latest+1, tx.noteWrite()
	var sealed any
	if r.Body != nil {
		sealed = tx.seal(r.Body, string(r.Kind), r.Name)
	}
	err := tx.exec(`INSERT INTO versions (id, kind, name, version, created, sealed, restricted, actor, note)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		id, string(r.Kind), r.Name, version, r.Time.UnixMilli(), sealed, r.Restricted, r.Actor, r.Note)
	if err == nil {
		err = tx.markCritical(id, r.Critical)
	}
	if err != nil {
		return Head{}, err
	}
	return tx.setHead(r, version, id)
}

// Rewind makes an earlier version, whose content r has, the document's head again.
func (tx *Tx) Rewind(r Revision, to Version) (Head, error) {
	r.Restricted = r.Previous.Restricted
	tx.noteWrite()
	return tx.setHead(r, to.Number, to.ID)
}

func (tx *Tx) setHead(r Revision, version, id uint64) (Head, error) {
	head := Head{
		Version: version, Latest: max(version, r.Previous.Latest), VersionID: id,
		Live: r.Body != nil, Source: r.Source, Restricted: r.Restricted,
	}
	total := &tx.counters.Tenants
	if r.Kind == wire.KindTemplate {
		total = &tx.counters.Templates
	}
	if r.Previous.Live {
		*total--
	}
	if head.Live {
		*total++
	}
	return head, tx.exec(`INSERT INTO documents (kind, name, version, version_id, live, latest, updated, template, source, source_digest, hosts, restricted)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
		ON CONFLICT (kind, name) DO UPDATE SET version = $3, version_id = $4, live = $5, latest = $6,
			updated = $7, template = $8, source = $9, source_digest = $10, hosts = $11, restricted = $12`,
		string(r.Kind), r.Name, head.Version, head.VersionID, head.Live, head.Latest,
		r.Time.UnixMilli(), r.Template, r.Source.Path, r.Source.Digest, strings.Join(r.Hosts, " "), head.Restricted)
}

// SetSource records where a document came from, with no new version.
func (tx *Tx) SetSource(ref wire.Ref, source Source) error {
	tx.noteWrite()
	return tx.exec(`UPDATE documents SET source = $1, source_digest = $2 WHERE kind = $3 AND name = $4`,
		source.Path, source.Digest, string(ref.Kind), ref.Name)
}

// Sourced is a document that came from a file.
type Sourced struct {
	wire.Ref
	Path string
}

// Sourced lists documents that came from files, in order of name.
func (tx *Tx) Sourced(kind wire.Kind, after string, limit int) ([]Sourced, error) {
	var list []Sourced
	item := Sourced{Ref: wire.Ref{Kind: kind}}
	err := tx.rows(`SELECT name, source FROM documents WHERE kind = $1 AND name > $2 AND source <> '' ORDER BY name LIMIT $3`,
		[]any{string(kind), after, limit}, []any{&item.Name, &item.Path}, func() error {
			list = append(list, item)
			return nil
		})
	return list, err
}

// List lists live documents in order of name.
func (tx *Tx) List(kind wire.Kind, after string, limit int) ([]wire.TenantSummary, error) {
	return tx.summaries(`name > $2 ORDER BY name LIMIT $3`, string(kind), after, limit)
}

// Summary is List for one document.
func (tx *Tx) Summary(ref wire.Ref) ([]wire.TenantSummary, error) {
	return tx.summaries(`name = $2`, string(ref.Kind), ref.Name)
}

func (tx *Tx) summaries(where string, args ...any) ([]wire.TenantSummary, error) {
	var (
		item    wire.TenantSummary
		hosts   string
		updated int64
	)
	list := []wire.TenantSummary{}
	err := tx.rows(`SELECT name, version, template, hosts, updated FROM documents WHERE kind = $1 AND live AND `+where,
		args, []any{&item.Name, &item.Version, &item.From, &hosts, &updated}, func() error {
			item.Domains, item.Updated = strings.Fields(hosts), time.UnixMilli(updated).UTC()
			list = append(list, item)
			return nil
		})
	return list, err
}

// Member is a live tenant of some template.
type Member struct {
	Name       string
	VersionID  uint64
	Restricted bool
	Body       []byte
}

// Members lists a template's tenants whose VersionID is above after, in order of
// it. The list ends at limit tenants, or with the one that passes maxBytes.
func (tx *Tx) Members(template string, after uint64, limit, maxBytes int) ([]Member, error) {
	return tx.members(`d.template = $1 AND d.template <> '' AND d.version_id > $2 ORDER BY d.version_id LIMIT $3`, maxBytes, template, after, limit)
}

// TenantBodies lists the live tenants after a name, in order of it. The list ends as that of Members does.
func (tx *Tx) TenantBodies(after string, limit, maxBytes int) ([]Member, error) {
	return tx.members(`d.kind = $1 AND d.name > $2 AND d.live ORDER BY d.name LIMIT $3`, maxBytes, string(wire.KindTenant), after, limit)
}

func (tx *Tx) members(where string, maxBytes int, args ...any) ([]Member, error) {
	var (
		list []Member
		m    Member
	)
	err := tx.rows(`SELECT d.name, d.version_id, d.restricted, v.sealed FROM documents d JOIN versions v ON v.id = d.version_id WHERE `+where,
		args, []any{&m.Name, &m.VersionID, &m.Restricted, &m.Body}, func() (err error) {
			if m.Body, err = tx.unseal(m.Body, string(wire.KindTenant), m.Name); err != nil {
				return err
			}
			list = append(list, m)
			if maxBytes -= len(m.Body); maxBytes <= 0 {
				return errEnough
			}
			return nil
		})
	return list, err
}
