package cli

type quarantineCommand struct{}

func (*quarantineCommand) Run(*console) error { return errReported }

type releaseCommand struct{}

func (*releaseCommand) Run(*console) error { return errReported }
