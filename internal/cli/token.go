package cli

type tokenCommand struct{}
