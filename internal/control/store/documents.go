package store

import (
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Head is a document's newest version. The zero Head is that of a name which
// was never used.
type Head struct {
	Version uint64
	// VersionID identifies the version, and its rollout, in the whole store.
	VersionID uint64
	// Live is false where the newest version is a deletion.
	Live   bool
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

// Head returns the newest version of a document, without its body.
func (tx *Tx) Head(ref wire.Ref) (Head, error) {
	var h Head
	_, err := tx.row(`SELECT version, version_id, live, source, source_digest FROM documents WHERE kind = $1 AND name = $2`,
		[]any{string(ref.Kind), ref.Name}, &h.Version, &h.VersionID, &h.Live, &h.Source.Path, &h.Source.Digest)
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
}

// Append stores a version, and moves the tenants that it changes to the end of
// the change log: the tenant itself, or all of a template's.
func (tx *Tx) Append(r Revision) (Head, error) {
	firstSeq, err := tx.takeSequence(r.Ref)
	if err != nil {
		return Head{}, err
	}
	head := Head{Version: r.Previous.Version + 1, VersionID: tx.counters.LastSeq, Live: r.Body != nil, Source: r.Source}
	var sealed any
	if head.Live {
		sealed = tx.seal(r.Body, string(r.Kind), r.Name)
	}
	err = tx.exec(`INSERT INTO versions VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		head.VersionID, firstSeq, string(r.Kind), r.Name, head.Version, r.Time.UnixMilli(), sealed)
	if err != nil {
		return Head{}, err
	}
	seq, total := head.VersionID, &tx.counters.Tenants
	if r.Kind == wire.KindTemplate {
		seq, total = 0, &tx.counters.Templates
	}
	if r.Previous.Live {
		*total--
	}
	if head.Live {
		*total++
	}
	return head, tx.exec(`INSERT INTO documents VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
		ON CONFLICT (kind, name) DO UPDATE SET version = $3, version_id = $4, live = $5, seq = $6,
			updated = $7, template = $8, source = $9, source_digest = $10, hosts = $11`,
		string(r.Kind), r.Name, head.Version, head.VersionID, head.Live, seq,
		r.Time.UnixMilli(), r.Template, r.Source.Path, r.Source.Digest, strings.Join(r.Hosts, " "))
}

// takeSequence takes one sequence number for each tenant that a version of ref
// changes, and returns the first. Where it changes none, it takes one number to
// be the version's ID, and returns 0.
func (tx *Tx) takeSequence(ref wire.Ref) (uint64, error) {
	if ref.Kind == wire.KindTenant {
		return tx.nextSeq(), nil
	}
	last := tx.counters.LastSeq
	members, err := tx.count(`UPDATE documents SET seq = $1 + members.place
		FROM (SELECT name, ROW_NUMBER() OVER (ORDER BY version_id) AS place
			FROM documents WHERE template = $2 AND template <> '') AS members
		WHERE documents.kind = 'tenant' AND documents.name = members.name`, last, ref.Name)
	if err != nil || members <= 0 {
		tx.nextSeq()
		return 0, err
	}
	tx.counters.LastSeq += uint64(members)
	return last + 1, nil
}

// SetSource records where a document came from, with no new version.
func (tx *Tx) SetSource(ref wire.Ref, source Source) error {
	tx.nextSeq()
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
	var (
		item    wire.TenantSummary
		hosts   string
		updated int64
	)
	list := []wire.TenantSummary{}
	err := tx.rows(`SELECT name, version, template, hosts, updated FROM documents
		WHERE kind = $1 AND name > $2 AND live ORDER BY name LIMIT $3`,
		[]any{string(kind), after, limit}, []any{&item.Name, &item.Version, &item.From, &hosts, &updated}, func() error {
			item.Domains, item.Updated = strings.Fields(hosts), time.UnixMilli(updated).UTC()
			list = append(list, item)
			return nil
		})
	return list, err
}

// Member is a live tenant of some template.
type Member struct {
	Name      string
	VersionID uint64
	Body      []byte
}

// Members lists a template's tenants whose VersionID is above after, in order of
// it. The list ends at limit tenants, or with the one that passes maxBytes.
func (tx *Tx) Members(template string, after uint64, limit, maxBytes int) ([]Member, error) {
	var (
		list []Member
		m    Member
	)
	err := tx.rows(`SELECT d.name, d.version_id, v.sealed FROM documents d JOIN versions v ON v.id = d.version_id
		WHERE d.template = $1 AND d.template <> '' AND d.version_id > $2 ORDER BY d.version_id LIMIT $3`,
		[]any{template, after, limit}, []any{&m.Name, &m.VersionID, &m.Body}, func() (err error) {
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
