package cli

type purgeCommand struct{}

func (*purgeCommand) Run(*console) error { return nil }
