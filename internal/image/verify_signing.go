package image

import "github.com/bulkhead/bulkhead/internal/image/fb"

func (v *verifier) signingKeys() {}

// signing takes nil for none.
func (v *verifier) signing(*fb.Signing) {}
