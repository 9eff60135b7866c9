package image

func (v *verifier) tlsPolicies() {}
