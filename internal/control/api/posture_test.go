package api

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestPostureKeepsEachTokenToItsOwn(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.call("PUT /v1/tenants/shop", shop, 202, "")
	f.call("PUT /v1/tenants/other", strings.Replace(shop, "shop", "other", 1), 202, "")
	reader, own := bearer(f.mint(`{"scope": "read-only"}`)), bearer(f.mint(`{"tenant": "shop"}`))
	f.call("GET /v1/posture", "", 200, `"subject":"tenant/other"`, reader)
	text, _ := f.call("GET /v1/posture?goal=site", "", 200, `"subject":"tenant/shop"`, own)
	for _, secret := range []string{"other", "fleet", "backup", "single-node"} {
		if strings.Contains(text, secret) {
			t.Errorf("a tenant is told of %s: %s", secret, text)
		}
	}
	f.call("GET /v1/posture?tenant=other", "", 403, "", own)
	f.call("GET /v1/posture?check=dead-node", "", 422, "about the fleet", own)
	f.call("GET /v1/posture?tenant=nobody", "", 404, "no tenant")
	f.call("GET /v1/posture?check=no-probe&ignore=no-probe:shop&ignore=no-probe:other", "", 200, `"met":true`)

	const never = "bulkhead_control_last_drill_timestamp_seconds 0\n"
	f.call("POST /v1/drills", `{"name": "kill", "passed": true}`, 403, "", reader)
	f.call("POST /v1/drills", `{"name": "a\u001bb", "passed": true}`, 422, "not a drill's name")
	f.call("POST /v1/drills", `{"name": "kill", "passed": false}`, 200, `"failed":`)
	f.call("GET /metrics", "", 200, never)
	f.call("POST /v1/drills", `{"name": "kill", "passed": true}`, 200, `"passed":`)
	if text, _ := f.call("GET /metrics", "", 200, "bulkhead_control_last_backup_timestamp_seconds 0\n"); strings.Contains(text, never) {
		t.Error("a drill that passed is not in the metrics")
	}
	f.call("GET /v1/audit", "", 200, `"target":"drill/kill"`)
}

func TestSurveysDoNotPileUp(t *testing.T) {
	t.Parallel()
	q := newQueue(2)
	leave := must(q.enter(t.Context()))
	waiting, giveUp := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := q.enter(waiting)
		ended <- err
	}()
	testkit.Eventually(t, "the second caller waits", func() bool { return len(q.places) == 2 })
	_, err := q.enter(t.Context())
	if p, ok := errors.AsType[*problem](err); !ok || p.Status != http.StatusTooManyRequests {
		t.Errorf("the third caller got %v", err)
	}
	giveUp()
	if err := testkit.Receive(t, "the second caller leaves", ended); !errors.Is(err, context.Canceled) {
		t.Errorf("the second caller got %v", err)
	}
	if leave(); len(q.places)+len(q.turn) != 0 {
		t.Error("a place is still held")
	}
}
