package console

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const listedVersions = 25

func versionPath(ref wire.Ref, version uint64) string {
	return fmt.Sprint(documentPath(ref), "/history/", version)
}

func (c *Console) historyRoutes(kind wire.Kind) {
	c.tab(kind, "history", page{view: "history", title: "History", every: documentEvery, load: loadHistory})
	c.page(tabPattern(kind, "history/{version}"), c.framed(kind, "history", page{view: "version", title: "History", every: time.Second, load: loadVersion}))
	c.post(tabPattern(kind, "rollback"), maxFormBytes, func(v *visit) error { return v.rollBack(v.ref(kind)) })
}

// versionRow is a version of the document that Of heads.
type versionRow struct {
	wire.Version
	Of documentHead
}

// Failed reports whether it was rejected or rolled back.
func (r versionRow) Failed() bool { return failed(r.State) }

// Returnable reports whether a rollback can return to it.
func (r versionRow) Returnable() bool { return !r.Stored && !r.Deleted && !r.Failed() }

type versionList struct {
	documentHead
	Rows []versionRow
	Next string
}

func loadHistory(v *visit) (any, error) {
	history, err := v.api.History(v.ctx, v.document.Ref, v.r.URL.Query().Get("after"), listedVersions)
	if err != nil {
		return nil, err
	}
	list := versionList{documentHead: v.document, Next: history.Next}
	for _, item := range history.Items {
		list.Rows = append(list.Rows, versionRow{item, v.document})
	}
	return list, nil
}

// versionDetail is one version, its rollout, and what it changed.
type versionDetail struct {
	Row     versionRow
	Rollout *wire.Rollout
	// Changed is its difference from the version Before, which is 0 for none.
	Before  uint64
	Changed *difference
	// Undone is the difference that a rollback to it would make.
	Undone *difference
}

func loadVersion(v *visit) (any, error) {
	number, err := versionIn(v.r.PathValue("version"))
	if err != nil {
		return nil, err
	}
	history, err := v.api.History(v.ctx, v.document.Ref, fmt.Sprint(number+1), listedVersions)
	if err != nil {
		return nil, err
	}
	if len(history.Items) == 0 || history.Items[0].Version != number {
		return nil, refusal(http.StatusNotFound, fmt.Sprintf("there is no version %d; the history lists them", number))
	}
	d := &versionDetail{Row: versionRow{history.Items[0], v.document}}
	if d.Rollout, err = v.api.Rollout(v.ctx, d.Row.Rollout); err != nil || v.live {
		return d, err
	}
	// No edit starts from a version that has failed.
	if i := slices.IndexFunc(history.Items[1:], func(earlier wire.Version) bool { return !failed(earlier.State) }); i >= 0 {
		d.Before = history.Items[1+i].Version
	}
	if d.Changed, err = v.compare(d.Before, number); err == nil && d.Row.Returnable() {
		d.Undone, err = v.compare(v.document.Version, number)
	}
	return d, err
}

// compare returns the difference between two versions of the page's document.
func (v *visit) compare(from, to uint64) (*difference, error) {
	before, err := v.content(v.document.Ref, from)
	if err != nil {
		return nil, err
	}
	after, err := v.content(v.document.Ref, to)
	if err != nil {
		return nil, err
	}
	return v.difference(before, after)
}

// content returns a version's document, which is nil for a deletion and for version 0.
func (v *visit) content(ref wire.Ref, version uint64) (*tenant.Document, error) {
	if version == 0 {
		return nil, nil
	}
	found, err := v.api.Version(v.ctx, ref, version)
	return found.Document, err
}

func versionIn(text string) (uint64, error) {
	version, err := strconv.ParseUint(text, 10, 62)
	if err != nil {
		return 0, refusal(http.StatusBadRequest, fmt.Sprintf("%.20q is not a version; choose one from the history", text))
	}
	return version, nil
}

// rollBack returns to a version, unless the document has changed since its page was drawn.
func (v *visit) rollBack(ref wire.Ref) error {
	to, err := versionIn(v.r.PostFormValue("to"))
	if err != nil {
		return err
	}
	from, err := versionIn(v.r.PostFormValue("version"))
	if err != nil {
		return err
	}
	result, err := v.api.RollbackFrom(v.ctx, ref, from, wire.RollbackRequest{To: to})
	switch {
	case wire.IsStatus(err, http.StatusPreconditionFailed):
		return refusal(http.StatusConflict, fmt.Sprintf("%s has changed since that page was drawn, so nothing was rolled back; go back, reload it, and choose again", ref.Name))
	case err != nil:
		return err
	case result.Outcome == wire.Unchanged:
		return v.done(documentPath(ref)+"/history", fmt.Sprintf("Nothing changed, since version %d is the same as version %d.", result.To, result.Version))
	}
	return v.redirect(versionPath(ref, result.Version))
}
