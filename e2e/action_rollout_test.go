package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// moody returns a tenant whose script breaks where its kv says.
func moody(mood string) string {
	return fmt.Sprintf(`
name: shop
domains: shop.test
routes: {respond: {body: unscripted}, rule_sets: site}
rule_sets: {site: {then: {action: guard}}}
kv: {mood: %s}
secrets: {key: hunter2}
actions:
  guard:
    on_error: fail
    timeout: 200ms
    code: |
      const broken = (at) => { if (kv.get("mood") == "breaks-" + at) throw new Error(secrets.get("key")) };
      broken("early");
      function handler(event) {
        broken("late");
        event.response.body = kv.get("mood");
        event.response.response_code = 200;
        return event;
      }
`, mood)
}

func TestABadActionIsRejectedOrRolledBack(t *testing.T) {
	t.Parallel()
	e := startEdge(t, "", "--workers", "1", "--shard-size", "1")
	e.apply(moody("sound"))
	for range 5 {
		e.shieldAwait("shop", "sound")
	}
	history := func(words string) {
		t.Helper()
		var text string
		testkit.Eventually(t, "history says "+words, func() bool {
			text, _ = e.cli("history", "shop")
			return strings.Contains(text, words)
		})
		if stored := e.api(http.MethodGet, "/v1/tenants/shop", "").Text; strings.Contains(text+stored+e.Output.String(), "hunter2") {
			t.Errorf("the secret is shown:\n%s\n%s", text, stored)
		}
		e.shieldRolledBack("shop", "breaks-early")
		e.shieldRolledBack("shop", "breaks-late")
		e.shieldAwait("shop", "sound")
	}
	e.write("shop.yaml", moody("breaks-early")) // `apply` would not submit it
	history(`action "guard", version "default", line 1: the script's top level threw Error: [secret]`)
	e.write("shop.yaml", moody("breaks-late"))
	e.shieldLoad("shop")
	history("errors rose")
}
