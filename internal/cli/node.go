package cli

type nodeCommand struct{}
