package cli

type restoreCommand struct{}
