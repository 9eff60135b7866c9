package agent

import (
	"bytes"
	"os"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/translate"
)

func TestImagesOfAnEarlierEditionAreRenewed(t *testing.T) {
	r := startRig(t, version("a", 1), version("b", 1))
	r.stop()
	if edition := r.store.Edition(); edition != translate.Edition {
		t.Fatalf("a store that began empty has edition %d", edition)
	}
	// As if the release had always had a limit, which its image lacks.
	r.entries[0].Tenant = bytes.Replace(r.entries[0].Tenant, []byte("{"), []byte(`{"limits":{"connections":7},`), 1)
	testkit.Check(t, os.Remove(r.path("edition")))
	r.start()
	testkit.Eventually(t, "the images are renewed", func() bool { return r.store.Edition() == translate.Edition })
	img, err := r.store.Image("a")
	if testkit.Check(t, err); img.Connections() != 7 {
		t.Errorf("the limit is %d", img.Connections())
	}
	r.has("tasted", &r.tasted, "a/1 a/1 b/1")
}
