package cli

type historyCommand struct{}
