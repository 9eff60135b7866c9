package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	anOrigin  = "origins: [http://127.0.0.1:9000]\n"
	shopFile  = "domains: [shop.localhost]\n" + anOrigin
	appFile   = "template: app\n" + anOrigin
	acmeFile  = "from: app\ndomains: [acme.localhost]\n"
	typedFile = "domains: [typo.localhost]\norigns: [http://127.0.0.1:9000]\n"
)

func decodeOutput[T any](o outcome) (value T) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.out), &value); err != nil {
		o.t.Fatalf("%v in:\n%s", err, o.out)
	}
	return value
}

func TestApplyGetDelete(t *testing.T) {
	startFeedReader(t, startControl(t))
	inFolder(t, map[string]string{"t/shop.yaml": shopFile, "t/acme.yaml": acmeFile, "t/z.yaml": appFile})
	invoke(t, 0, "apply", "t").prints("tenant acme: created, version 1 is live", "3 created")
	invoke(t, 0, "apply", "t").prints("0 created, 0 updated, 3 unchanged")
	invoke(t, 0, "get").prints("app acme.localhost", "shop 1")
	invoke(t, 0, "get", "--template", "app").prints("template: app")

	save(t, "copy.yaml", invoke(t, 0, "get", "shop").out)
	save(t, "copy.json", invoke(t, 0, "get", "acme", "--json").out)
	invoke(t, 0, "apply", "copy.yaml", "copy.json").prints("2 unchanged")

	invoke(t, 1, "delete", "--template", "app").warns("app")
	invoke(t, 0, "delete", "acme", "--yes").prints("tenant acme: deleted")
	if got := decodeOutput[submission](invoke(t, 0, "delete", "--template", "app", "--json")); got.State != wire.Live {
		t.Errorf("the deletion is %+v", got)
	}
	invoke(t, 1, "get", "acme").warns("acme")
	invoke(t, 1, "delete", "acme").warns("acme")
}

func TestApplyKeepsGoodFilesAmongBad(t *testing.T) {
	startFeedReader(t, startControl(t))
	inFolder(t, map[string]string{"shop.yaml": shopFile, "thief.yaml": shopFile, "typo.yaml": typedFile})
	invoke(t, 1, "apply", ".", "absent").prints("tenant shop: created").warns("thief.yaml:1:11: ", "typo.yaml:2:1: ", "absent: ")
	save(t, "cursed.yaml", "domains: [cursed.localhost]\n"+anOrigin)
	invoke(t, 1, "apply", "cursed.yaml").warns("tenant cursed: version 1 was rejected", "the taster died")
}

func TestApplyGivesUpWaiting(t *testing.T) {
	node := startControl(t)
	inFolder(t, map[string]string{"shop.yaml": shopFile})
	invoke(t, 1, "apply", ".", "--timeout", "1ms").warns("tenant shop: accepted, but not live")
	invoke(t, 0, "status").prints("1 rollout under way", "tenant shop 1")
	startFeedReader(t, node)
	invoke(t, 0, "apply", ".").prints("1 unchanged")
}

func TestDryRun(t *testing.T) {
	startFeedReader(t, startControl(t))
	inFolder(t, map[string]string{"shop.yaml": shopFile})
	invoke(t, 0, "apply", ".")
	save(t, "shop.yaml", strings.Replace(shopFile, "9000", "9001", 1))
	difference := invoke(t, 0, "apply", ".", "--dry-run").prints("--- tenant shop (stored)", "1 updated").out
	for line := range strings.Lines(difference) {
		if strings.Contains(line, "9000") && line[0] != '-' || strings.Contains(line, "shop.localhost") && line[0] != ' ' {
			t.Errorf("line %q is marked wrongly", line)
		}
	}
	invoke(t, 0, "get", "shop").prints("9000")
}

func TestApplyInSeveralBatches(t *testing.T) {
	startFeedReader(t, startControl(t))
	many := func(first, last string) string {
		var text strings.Builder
		fmt.Fprintf(&text, "{name: first, from: app, domains: %s}\n", first)
		for i := range wire.MaxPageItems {
			fmt.Fprintf(&text, "---\n{name: c%d, from: app, domains: c%[1]d.example.com}\n", i)
		}
		return fmt.Sprintf("%s---\n{name: last, from: app, domains: %s}\n---\n%s", &text, last, appFile)
	}
	inFolder(t, map[string]string{"many.yaml": many("a.example.com", "b.example.com")})
	invoke(t, 0, "apply", ".", "--dry-run").prints("1003 created")
	invoke(t, 0, "apply", ".").prints("1003 created")
	save(t, "many.yaml", many("b.example.com", "c.example.com"))
	invoke(t, 0, "apply", ".").prints("2 updated")
	if got := decodeOutput[wire.TenantPage](invoke(t, 0, "get", "--json")); len(got.Items) != 1002 {
		t.Errorf("%d tenants are listed", len(got.Items))
	}
}

func TestStatusAndWhere(t *testing.T) {
	startFeedReader(t, startControl(t))
	inFolder(t, map[string]string{"shop.yaml": "domains: [shop.localhost, '*.shop.example.com']\n" + anOrigin})
	invoke(t, 0, "apply", ".").warns("shop.yaml:1:27: warning: *.shop.example.com will have no certificate")
	invoke(t, 0, "status").prints("1 tenant, 0 templates, 2 domains; 0 rollouts", "worker 3 4242 running 1")
	invoke(t, 0, "status", "shop").prints("shop.localhost valid local_ca", "*.shop.example.com none", `502 GET /\x1b[2J connection_refused`)
	invoke(t, 1, "status", "nobody").warns("nobody")
	if got := decodeOutput[edgeStatus](invoke(t, 0, "status", "--json")); got.Tenants != 1 || got.Node.Workers != 8 {
		t.Errorf("the status is %+v", got)
	}
	for _, host := range []string{"Shop.Localhost", "shop.localhost:8080", "https://shop.localhost/x"} {
		invoke(t, 0, "where", host).prints("shop edge-1 3 5")
	}
	invoke(t, 1, "where", "nobody.localhost").warns("nobody.localhost")
}

func TestToken(t *testing.T) {
	startControl(t)
	invoke(t, 1, "status", "--data", t.TempDir()).warns("there is no token at")
	t.Setenv("BULKHEAD_TOKEN", "not-the-token")
	invoke(t, 1, "status").warns("did not accept the token")
}

func TestApplyGoesOnPastADocumentTooLargeToSend(t *testing.T) {
	startFeedReader(t, startControl(t))
	huge := "domains: huge.localhost\nroutes:\n"
	for i := range 34 {
		huge += fmt.Sprintf("  - {paths: /%d, respond: {body: %s}}\n", i, strings.Repeat("x", 1<<20))
	}
	inFolder(t, map[string]string{"huge.yaml": huge, "shop.yaml": shopFile})
	invoke(t, 1, "apply", ".").prints("1 created, 0 updated, 0 unchanged, 1 refused").warns("huge.yaml:1:1", "32 MiB")
}
