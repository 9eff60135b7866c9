package managed

import (
	"path/filepath"
	"testing"
)

// A variable that is linked to nothing is no error, and Coraza would write uploads to disk again.
func TestCorazaMakesNoFiles(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	const upload = "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f.txt\"\r\n\r\nx\r\n--b--\r\n"
	var i Inspection
	if inspectBody(t, &i, &Tuning{BodyLimit: 999}, posting(999, asParts, upload)); i.Blocked {
		t.Errorf("blocked by %v", i.Rules)
	}
}

// The budget goes by the words of Coraza's debug log.
func TestCorazaTellsOfItsWork(t *testing.T) {
	var i Inspection
	inspectBody(t, &i, &Tuning{BodyLimit: 999}, posting(999, asForm, "a="+injection))
	if i.transformed == 0 || i.matched == 0 {
		t.Errorf("heard of %d bytes of values, and %d of matches", i.transformed, i.matched)
	}
	if i.dropped = true; !i.Release() { // which reaches for more of its fields
		t.Error("the transaction was kept")
	}
}
