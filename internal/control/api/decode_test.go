package api

import (
	"errors"
	"testing"

	"github.com/bulkhead/bulkhead/internal/control"
)

// Whatever the body, a failure to decode it is the caller's, and says why.
func FuzzDecodeApply(f *testing.F) {
	f.Add([]byte(`{"put": [{"document": ` + shop + `}], "delete": [{"kind": "tenant", "name": "a"}], "dry_run": true}`))
	f.Add([]byte(`{"put": [{}, null, {"document": null}]}`))
	f.Add([]byte("\ufeff{} {}"))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, err := decodeApply(body)
		_, refused := errors.AsType[*control.Refusal](err)
		_, tooLarge := errors.AsType[*problem](err)
		if err != nil && (!refused && !tooLarge || err.Error() == "") {
			t.Fatalf("got %#v", err)
		}
	})
}
