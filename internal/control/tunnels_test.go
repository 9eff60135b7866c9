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
