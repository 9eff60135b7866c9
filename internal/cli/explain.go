package cli

type explainCommand struct{}

func (*explainCommand) Run(*console) error { return nil }
