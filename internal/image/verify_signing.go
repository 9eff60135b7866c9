package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

func (v *verifier) signingKeys() {
	v.each(v.tenant.SigningKeysLength(), func(i int) {
		var key fb.SigningKey
		v.tenant.SigningKeys(&key, i)
		require(len(key.Id()) > 0 && len(key.SecretBytes()) > 0, "an empty signing key")
	})
}

// signing takes nil for none.
func (v *verifier) signing(s *fb.Signing) {
	if s == nil {
		return
	}
	s.InQuery()
	s.InHeader()
	s.InCookie()
	require(len(s.ExpiresName()) > 0 && len(s.KeyIdName()) > 0 && len(s.SignatureName()) > 0, "a signing parameter with no name")
	require(v.tenant.SigningKeysLength() > 0, "signed URLs with no key")
	v.each(s.KeysLength(), func(i int) {
		require(int(s.Keys(i)) < v.tenant.SigningKeysLength(), "signed URLs with no such key")
	})
}
