package translate

import (
	"encoding/hex"
	"testing"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestCredentialsFollowSeedNameAndLifeAlone(t *testing.T) {
	of := func(name string, idVersion int, in Inputs) (id, secret string) {
		data, err := Image(&tenant.Document{
			Name: name, Domains: []tenant.Domain{{Host: "a.test"}}, Origins: []tenant.Origin{{URL: "http://a"}}, Egress: &tenant.Egress{IDVersion: idVersion},
		}, in)
		testkit.Check(t, err)
		img, err := image.Open(data)
		testkit.Check(t, err)
		return string(img.EdgeId()), hex.EncodeToString(img.SecretBytes())
	}
	seed := []byte("seed")
	id, secret := of("shop", 0, Inputs{Seed: seed, Version: 1})
	if id != "23ced82652af35d4d6cfbe9218f07d6a" || secret != "81af08a1bfe4d4b4ab6bf40f79271c796f7dcc8a628917bcc203bd3e0c53d07a" {
		t.Errorf("the id, which origins have stored, is now %s, and the secret %s", id, secret)
	}
	if laterID, laterSecret := of("shop", 1, Inputs{Seed: seed, Version: 9, Release: "9.1", Restricted: true}); laterID != id || laterSecret != secret {
		t.Error("a later version has others")
	}
	if nextID, nextSecret := of("shop", 2, Inputs{Seed: seed}); nextID == id || nextSecret != secret {
		t.Error("id_version must change the id alone")
	}
	for name, in := range map[string]Inputs{"shop1": {Seed: seed}, "shop": {Seed: seed, Life: 2}} {
		if otherID, otherSecret := of(name, 0, in); otherID == id || otherSecret == secret {
			t.Errorf("%s of life %d has the same", name, in.Life)
		}
	}
	if id, secret := of("shop", 0, Inputs{}); id+secret != "" {
		t.Error("with no seed there are values that anyone could work out")
	}
}
