package crstest

import (
	"strings"
	"testing"
)

func TestPlainCorazaPassesTheCases(t *testing.T) {
	cases, err := Load(func(file string) bool { return strings.Contains(file, "/9211") || strings.Contains(file, "/9511") })
	if err != nil || len(cases) < 40 {
		t.Fatalf("%d cases, %v", len(cases), err)
	}
	plain, err := NewPlain(4, Suite)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		for _, s := range c.Stages {
			if s.Status != 0 { // it is a server that must refuse these
				continue
			}
			got, err := plain.Inspect(&s.Request, Reflect(&s.Request))
			if err != nil || !s.MetByRules(got.Rules) || !s.MetByLog(got.Log()) {
				t.Errorf("%s: got %v, %v; want %+v", c.Name, got.Rules, err, s.Expect)
			}
			if len(s.Log.IDs) > 0 && s.MetByRules(nil) {
				t.Errorf("%s passes with no rules", c.Name)
			}
		}
	}
}
