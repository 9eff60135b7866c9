package translate

import (
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

func (t *translation) signingKeys(*tenant.Document) {}

// signing returns nil where the check is off.
func (t *translation) signing(string, *tenant.Signing, *tenant.Document) *fb.SigningT { return nil }
