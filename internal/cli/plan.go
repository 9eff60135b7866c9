package cli

type planCommand struct{}

func (*planCommand) Run(*console) error { return errReported }
