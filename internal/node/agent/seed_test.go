package agent

import (
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/translate"
)

func TestImagesGainIDsWhenControlIsUpgradedAndKeepThemWhenItGoesBack(t *testing.T) {
	r := startRig(t, version("a", 1), version("b", 1))
	seed := []byte("the fleet's seed")
	identified := func(name string) bool {
		img, err := r.store.Image(name)
		return err == nil && string(img.EdgeId()) == translate.EdgeID(seed, name, 0, 1) && img.SecretLength() == 32
	}
	r.with(func() { r.seed = seed })
	r.follows(version("b", 2))
	testkit.Eventually(t, "a is renewed", func() bool { return identified("a") && r.store.Edition() == translate.Edition })
	r.with(func() { r.seed = nil })
	r.restart()
	r.follows(version("a", 2), version("c", 1))
	if r.serves("a/2 b/2 c/1"); !identified("a") || !identified("b") || !identified("c") {
		t.Error("a tenant has lost its id")
	}
}
