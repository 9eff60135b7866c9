package console

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxEditorBytes bounds the text in the editor. Its form escapes a line break as six bytes.
const (
	maxEditorBytes     = 4 << 20
	maxEditorFormBytes = 6*maxEditorBytes + maxFormBytes
)

var errTooLong = refusal(http.StatusRequestEntityTooLarge, "the text is over the editor's 4 MiB; use `bulkhead get` and `bulkhead apply`")

// What the editor offers to start from.
const (
	newTenant = `name: %s
# The hosts that it answers for.
domains:
  - %s
# Where its requests go.
origins:
  - %s
`
	newTemplate = `template: app
# A tenant that says "from: app" takes each field that it does not set itself.
origins:
  - http://127.0.0.1:9000
`
)

func creationPath(kind wire.Kind) string { return prefix + "new-" + string(kind) }

// draft is a document in the editor.
type draft struct {
	// Ref has no name until a new document's text has given one.
	wire.Ref
	New  bool
	Text string
	// Base is the version that the text is to replace, or 0 for none.
	Base uint64
	// From is the other version that the text was taken from, and File where the document came from.
	From uint64
	File string
	verdict
}

// Action is where its form goes.
func (d *draft) Action() string {
	if d.New {
		return creationPath(d.Kind)
	}
	return documentPath(d.Ref) + "/edit"
}

// Rows is the height of its field.
func (d *draft) Rows() int { return min(max(strings.Count(d.Text, "\n")+3, 16), 40) }

// The editor is not a live page, since those reload when the session ends.
func (c *Console) editorPage(d *draft) page {
	p := page{view: "editor", title: "Configuration", section: "tenants", scripts: []string{"editor.js"}, load: func(v *visit) (any, error) {
		if !d.New {
			d.File = v.document.File
		}
		if v.r.Method == http.MethodPost {
			return d, nil
		}
		return d, d.open(v)
	}}
	if !d.New {
		return c.framed(d.Kind, "edit", p)
	}
	p.view, p.title = "editor-new", "New "+string(d.Kind)
	return p
}

func (c *Console) editorRoutes(kind wire.Kind) {
	for _, path := range []string{creationPath(kind), tabPattern(kind, "edit")} {
		draftOf := func(v *visit) *draft { return &draft{Ref: v.ref(kind), New: path == creationPath(kind)} }
		c.get(path, func(v *visit) error { return v.serve(c.editorPage(draftOf(v))) })
		c.post(path, maxEditorFormBytes, func(v *visit) error { return c.takeDraft(v, draftOf(v)) })
	}
}

// begin gives a new draft its first text.
func (d *draft) begin(who wire.Token) error {
	switch {
	case who.Scope == wire.ScopeOperator && d.Kind == wire.KindTemplate:
		d.Text = newTemplate
	case who.Scope == wire.ScopeOperator:
		d.Text = fmt.Sprintf(newTenant, "example", "example.localhost", "http://127.0.0.1:9000")
	case who.Scope == wire.ScopeTenant && d.Kind == wire.KindTenant:
		d.Text = fmt.Sprintf(newTenant, who.Tenant, "www.example.com", "https://origin.example.com")
	default:
		return refusal(http.StatusForbidden, fmt.Sprintf("this token cannot create a %s; sign in with an operator's", d.Kind))
	}
	return nil
}

// open gives a draft the text of the stored version, or of the one that the query names.
func (d *draft) open(v *visit) (err error) {
	if d.New {
		return d.begin(v.who)
	}
	d.Base = v.document.Stored()
	version := d.Base
	if from := v.r.URL.Query().Get("from"); from != "" {
		if version, err = versionIn(from); err != nil {
			return err
		}
	}
	if d.Text, err = v.text(d.Ref, version); err != nil {
		return err
	}
	switch {
	case d.Text == "":
		return refusal(http.StatusNotFound, fmt.Sprintf("%s %q was deleted; a rollback in its history brings it back", d.Kind, d.Name))
	case len(d.Text) > maxEditorBytes:
		return errTooLong
	case version != d.Base:
		d.From = version
	}
	return nil
}

// text returns a version as `bulkhead get` prints it, or nothing for a deletion.
func (v *visit) text(ref wire.Ref, version uint64) (string, error) {
	document, err := v.content(ref, version)
	if document == nil {
		return "", err
	}
	text, err := document.YAML()
	return string(text), err
}

// takeDraft does what the editor's form asks. Unless that applies the text, the answer is
// the editor with the text in it, whatever has gone wrong.
func (c *Console) takeDraft(v *visit, d *draft) error {
	d.Text = strings.ReplaceAll(v.r.PostFormValue("text"), "\r\n", "\n")
	change, err := d.take(v)
	if change != nil {
		return v.redirect(versionPath(d.Ref, change.Version))
	}
	status := http.StatusOK
	if err != nil {
		problem := problemOf(err)
		status, d.Problem, d.Seal = problem.Status, problem.Detail, ""
	}
	p := c.editorPage(d)
	if v.answer(status, p) != nil {
		// Not even the document's head can be read.
		return v.show(status, page{view: "editor", title: p.title, section: p.section, scripts: p.scripts}, d)
	}
	return nil
}

// take returns the change, if it has made one.
func (d *draft) take(v *visit) (_ *wire.Change, err error) {
	if d.Base, err = versionIn(v.r.PostFormValue("version")); err != nil {
		return nil, err
	}
	if len(d.Text) > maxEditorBytes {
		return nil, errTooLong
	}
	if err := d.meetOthers(v); err != nil || d.Conflict != nil {
		return nil, err
	}
	document, err := d.judge(v)
	// Only what has been shown as a difference is applied.
	if err != nil || d.Seal == "" || v.r.PostFormValue("apply") != d.Seal {
		return nil, err
	}
	return d.apply(v, document)
}

func (d *draft) apply(v *visit, document *tenant.Document) (*wire.Change, error) {
	change, err := v.api.Put(v.ctx, document, d.Base)
	if wire.IsStatus(err, http.StatusPreconditionFailed) {
		return nil, refusal(http.StatusConflict, "someone else has just changed it, so nothing was applied; review your text again")
	}
	return change, err
}
