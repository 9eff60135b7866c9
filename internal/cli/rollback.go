package cli

type rollbackCommand struct{}
