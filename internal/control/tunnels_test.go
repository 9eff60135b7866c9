package control

import (
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestNodesGetTheGrantsOfARestoreAndTheStoresOwn(t *testing.T) {
	t.Parallel()
	lost := open(t, Options{})
	must(lost.CreateToken(t.Context(), wire.TokenRequest{Tenant: "shop", Tunnel: "saved"}))
	file := backupFile(t, lost)
	testkit.Databases(t, func(t *testing.T, url string) {
		s := open(t, Options{Database: url})
		must(s.CreateToken(t.Context(), wire.TokenRequest{Tenant: "shop", Tunnel: "own"}))
		must(restoreFile(t, s, file, lost.store.Key(), ""))
		tunnels := map[string]bool{}
		for _, shelf := range must(s.Grants(t.Context(), wire.GrantRequest{}, 0)).Shelves {
			for _, grant := range shelf.Grants {
				tunnels[grant.Tunnel] = true
			}
		}
		if !tunnels["saved"] || !tunnels["own"] {
			t.Errorf("the grants are for %v", tunnels)
		}
	})
}

func allGrants(t *testing.T, s *Service) (grants []wire.Grant) {
	for _, shelf := range must(s.Grants(t.Context(), wire.GrantRequest{}, 0)).Shelves {
		grants = append(grants, shelf.Grants...)
	}
	return grants
}

func TestFileAndRestoreBringTunnelsBack(t *testing.T) {
	t.Parallel()
	f := newShopFile(t, t.TempDir())
	remove := func() { apply(t, f.s, wire.ApplyRequest{Delete: []wire.Ref{wire.TenantRef("shop")}}, "deleted") }
	works := func(what string, want bool) {
		if allGrants(t, f.s)[0].Outlived == want {
			t.Errorf("after %s, the token works: %v", what, !want)
		}
	}
	f.save("created", "a.test")
	must(f.s.CreateToken(t.Context(), wire.TokenRequest{Tenant: "shop", Tunnel: "office"}))
	file := backupFile(t, f.s)
	remove()
	f.save("created", "a.test", "b.test")
	works("the file's return", true)
	remove()
	f.save("created", "c.test")
	works("another's file", false)
	must(restoreFile(t, f.s, file, f.s.store.Key(), ""))
	works("a restore", true)
	remove()
	apply(t, f.s, puts(site("shop", "a.test")), "created")
	works("a new tenant", false)
}

func TestLostTokenIsTakenBackUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	stray := wire.Grant{Digest: hashToken("bh_a"), Tenant: "shop", Tunnel: "office", Lineage: 7, Name: "hq"}
	offer := wire.GrantRequest{Strays: []wire.Grant{stray, {Tenant: "shop", Tunnel: "no-digest"}}}
	testkit.Databases(t, func(t *testing.T, url string) {
		s := open(t, Options{Database: url})
		for range 2 {
			if kept := must(s.Grants(t.Context(), offer, 0)).Kept; len(kept) != 1 {
				t.Fatalf("it keeps %+v", kept)
			}
		}
		apply(t, s, puts(site("shop", "a.test")), "created")
		if list := must(s.TunnelNodes(t.Context(), "bh_a", "", 0)); list.Outlived || len(allGrants(t, s)) != 1 {
			t.Errorf("the connector is told %+v", list)
		}
		must(s.RevokeToken(t.Context(), "hq"))
		if kept := must(s.Grants(t.Context(), offer, 0)).Kept; len(kept)+len(allGrants(t, s)) > 0 {
			t.Errorf("a revoked token is back: %+v", kept)
		}
	})
}
