package rig

import (
	"testing"
	"time"
)

func TestTheLogShowsEachRunAndEachRequestServedWithoutOne(t *testing.T) {
	for line, want := range map[string]Run{
		`{"tenant":"a","status":200,"actions":"x/default request ok 2ms @node-2"}`: {Tenant: "a", Status: 200, Outcome: "ok", Took: 2 * time.Millisecond, Peer: "node-2"},
		`{"tenant":"a","status":503,"actions":"x/default request busy 0ms"}`:       {Tenant: "a", Status: 503, Outcome: "busy"},
		`{"tenant":"a","status":200}`:                                              {Tenant: "a", Status: 200, Outcome: NotRun},
		`{"tenant":"a","status":400}`:                                              {},
		`{"tenant":`:                                                               {},
	} {
		if got, ok := parseRun([]byte(line)); ok != (want != Run{}) || ok && got != want {
			t.Errorf("%s: got %+v, %t", line, got, ok)
		}
	}
}
