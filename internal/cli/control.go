package cli

type controlCommand struct{}
