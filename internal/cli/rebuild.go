package cli

type rebuildCommand struct{}
