package cli

type certsCommand struct{}

func (*certsCommand) Run(*console) error { return nil }
