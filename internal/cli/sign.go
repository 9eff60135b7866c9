package cli

type signCommand struct{}

func (*signCommand) Run(*console) error { return nil }
