package cli

type upgradeCommand struct{}
