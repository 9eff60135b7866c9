package control

// DomainOptions say how domains are looked up and proved.
type DomainOptions struct{}

type proofState struct{}
