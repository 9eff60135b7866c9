package rules

import "testing"

func TestTheProbePasses(t *testing.T) {
	if err := Probe(); err != nil {
		t.Fatal(err)
	}
}
