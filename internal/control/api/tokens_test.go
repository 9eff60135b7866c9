package api

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (f *fixture) client(secret string) *wire.Client {
	client := must(wire.NewClient(f.url, secret))
	f.Cleanup(client.Close)
	return client
}

func onBothDatabases(t *testing.T, test func(*fixture)) {
	t.Parallel()
	testkit.Databases(t, func(t *testing.T, url string) {
		test(startWith(t, control.Options{Token: "operator", Database: url}))
	})
}

func TestTokenLifecycle(t *testing.T) {
	onBothDatabases(t, func(f *fixture) {
		secret := f.mint(`{"name": "ci", "tenant": "shop", "expires": "30d"}`)
		f.call("GET /v1/token", "", 200, `"name":"ci","scope":"tenant","tenant":"shop"`, bearer(secret))
		f.call("POST /v1/tokens", `{"name": "ci", "scope": "node"}`, 409, `"path":"name"`)
		list, _ := f.call("GET /v1/tokens?limit=1", "", 200, `"next":"ci"`)
		f.call("DELETE /v1/tokens/ci", "", 200, `"name":"ci"`)
		f.call("GET /v1/token", "", 401, "revoked", bearer(secret))
		missing, _ := f.call("DELETE /v1/tokens/"+secret, "", 404, "no token")
		f.call("DELETE /v1/tokens/startup-operator", "", 409, "BULKHEAD_TOKEN")
		log, _ := f.call("GET /v1/audit?tenant=shop", "", 200, `"actor":"startup-operator","action":"revoke","target":"token/ci"`)
		if strings.Contains(list+missing+log, secret) {
			f.Error("a secret was shown again")
		}
		for body, field := range map[string]string{
			`{}`: "scope", `{"scope": "root"}`: "scope", `{"scope": "tenant"}`: "tenant", `{"scope": "node", "tenant": "a"}`: "tenant",
			`{"tenant": "A/b"}`: "tenant", `{"scope": "node", "name": "a b"}`: "name", `{"scope": "node", "expires": "-1h"}`: "expires",
			`{"scope": "node", "expires": "soon"}`: "expires", `{"scope": 1}`: "scope",
		} {
			f.call("POST /v1/tokens", body, 422, `"path":"`+field+`"`)
		}
		f.call("POST /v1/tokens", strings.Repeat(" ", maxTokenBytes+1), 413, "send less")
	})
}

func TestSecretsAreNotOnDisk(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	f := startWith(t, control.Options{Token: "operator", Data: data})
	secret := f.mint(`{"scope": "operator"}`)
	traded := must(f.client(secret).NodeToken(t.Context(), "edge"))
	for _, path := range must(filepath.Glob(filepath.Join(data, "*"))) {
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(secret)) || bytes.Contains(text, []byte(traded)) {
			t.Errorf("%s holds a token", path)
		}
	}
}

func TestTradedTokenEndsWithTheOperators(t *testing.T) {
	onBothDatabases(t, func(f *fixture) {
		operator := f.client(f.mint(`{"name": "ops", "scope": "operator"}`))
		traded := must(operator.NodeToken(f.Context(), "edge"))
		if must(operator.NodeToken(f.Context(), "edge")) != traded || must(f.client(traded).NodeToken(f.Context(), "edge")) != traded {
			f.Error("trading again must give the same token")
		}
		f.call("GET /v1/feed", "", 200, "", bearer(traded))
		f.call("GET /v1/tenants", "", 403, "", bearer(traded))
		f.call("DELETE /v1/tokens/ops", "", 200, "")
		f.call("GET /v1/feed", "", 401, "", bearer(traded))
	})
}

// hold waits on the feed until it fails, and sends the error.
func (f *fixture) hold(secret string) <-chan error {
	client, failed := f.client(secret), make(chan error, 1)
	feed := must(client.Feed(f.Context(), wire.FeedRequest{Node: "edge"}))
	go func() {
		for {
			next, err := client.Feed(f.Context(), wire.FeedRequest{Node: "edge", Log: feed.Log, After: feed.Next, Wait: wire.MaxWait})
			if err == nil && len(next.Entries) > 0 {
				err = fmt.Errorf("the feed sent %s", next.Entries[0].Name)
			}
			if err != nil {
				failed <- err
				return
			}
			feed = next
		}
	}()
	return failed
}

func (f *fixture) awaitUnauthorised(failed <-chan error) {
	f.Helper()
	select {
	case err := <-failed:
		if !wire.IsStatus(err, http.StatusUnauthorized) {
			f.Errorf("the held request ended with %v", err)
		}
	case <-time.After(testkit.Patience):
		f.Error("the request is still held")
	}
}

func TestHeldFeedEndsWithItsToken(t *testing.T) {
	t.Parallel()
	f := start(t)
	revoked := f.hold(f.mint(`{"name": "edge", "scope": "node"}`))
	brief := f.mint(`{"scope": "node", "expires": "2s"}`)
	f.awaitUnauthorised(f.hold(brief))
	f.call("GET /v1/token", "", 401, "expired", bearer(brief))

	f.call("DELETE /v1/tokens/edge", "", 200, "")
	f.call("PUT /v1/tenants/shop", shop, 202, "")
	f.awaitUnauthorised(revoked)
}

func TestControlsShareTokens(t *testing.T) {
	t.Parallel()
	firstData := t.TempDir()
	options := control.Options{Database: testkit.Postgres(t), KeyFile: filepath.Join(t.TempDir(), "key")}
	launch := func(data, token string) *fixture {
		options.Data, options.Token = data, token
		return startWith(t, options)
	}
	first, second := launch(firstData, ""), launch("", "")
	generated := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(firstData, "token")))))
	first.call("GET /v1/token", "", 200, "operator", bearer(generated))
	second.call("GET /v1/token", "", 200, "operator", bearer(generated))

	// A replacement reaches every process, and a file that is out of date does not undo it.
	held := first.hold(must(second.client(generated).NodeToken(t.Context(), "edge")))
	launch("", "operator")
	first.awaitUnauthorised(held)
	launch(firstData, "").call("GET /v1/token", "", 401, "", bearer(generated))

	secret := first.mint(`{"name": "edge", "scope": "node"}`)
	launch("", secret).call("GET /v1/token", "", 200, `"scope":"node"`, bearer(secret))
	held = first.hold(secret)
	second.call("DELETE /v1/tokens/edge", "", 200, "")
	first.call("GET /v1/token", "", 401, "", bearer(secret))
	first.awaitUnauthorised(held)
}

func TestLostDatabaseLeavesTheStartupToken(t *testing.T) {
	t.Parallel()
	url := testkit.Postgres(t)
	f := startWith(t, control.Options{Token: "operator", Database: url})
	reader := bearer(f.mint(`{"scope": "read-only"}`))
	testkit.SQL(t, url, "DELETE FROM secrets")
	f.call("GET /v1/node", "", 200, "edge")
	f.call("GET /v1/tenants", "", 503, "bulkhead restore")
	f.call("GET /v1/node", "", 503, "cannot be checked", reader)
}

func TestAuditLog(t *testing.T) {
	onBothDatabases(t, func(f *fixture) {
		ops := bearer(f.mint(`{"name": "ops", "scope": "operator"}`))
		f.call("PUT /v1/tenants/shop", shop, 202, "", ops)
		f.call("PUT /v1/tenants/shop", shop, 200, "", ops)
		f.call("PUT /v1/tenants/other", shop, 409, "", ops)
		f.call("PUT /v1/tenants/shop", strings.Replace(shop, "9000", "9001", 1), 202, "", ops)
		f.call("PUT /v1/tenants/shop/domains/b.test", "", 202, "", ops)
		f.call("PUT /v1/templates/app", `{"origins": "http://127.0.0.1:9000"}`, 202, "", ops)
		document, _ := f.call("GET /v1/tenants/shop", "", 200, "")
		put := parse[wire.Put](`{"document": ` + strings.Replace(document, "9001", "9002", 1) + `}`)
		put.Source = "shop.yaml"
		must(f.service.Apply(f.Context(), wire.ApplyRequest{Put: []wire.Put{put}}))
		f.call("DELETE /v1/tenants/shop", "", 202, "", ops)

		var got []string
		for page := new(wire.AuditPage); page.Items == nil || page.Next != ""; {
			page = must(f.client("operator").Audit(f.Context(), "", page.Next, 2))
			for _, e := range page.Items {
				got = append(got, strings.Join([]string{e.Actor, e.Action, e.Target, e.Detail}, "|"))
			}
		}
		const want = `ops|delete|tenant/shop|version 5
file shop.yaml|update|tenant/shop|version 4: origins
ops|create|template/app|version 1
ops|update|tenant/shop|version 3: domain b.test
ops|update|tenant/shop|version 2: origins
ops|create|tenant/shop|version 1
startup-operator|create|token/ops|scope operator`
		if text := strings.Join(got, "\n"); text != want {
			f.Errorf("the log is\n%s", text)
		}
		if n := len(must(f.client("operator").Audit(f.Context(), "shop", "", 0)).Items); n != 5 {
			f.Errorf("shop has %d entries", n)
		}
		f.call("GET /v1/audit?after=x", "", 422, "query.after")
	})
}
