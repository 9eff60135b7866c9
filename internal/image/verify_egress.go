package image

func (v *verifier) egressLists() {
	v.tenant.EdgeId()
	v.tenant.SecretBytes()
	if lists := v.tenant.EgressLists(nil); lists != nil {
		v.each(lists.AllowLength(), func(i int) { lists.Allow(i) })
		v.each(lists.DenyLength(), func(i int) { lists.Deny(i) })
		v.each(lists.OperatorAllowLength(), func(i int) { lists.OperatorAllow(i) })
		v.each(lists.OperatorDenyLength(), func(i int) { lists.OperatorDeny(i) })
		lists.OwnProbes()
	}
}
