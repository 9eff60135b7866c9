package cli

type drillCommand struct{}

func (*drillCommand) Run(*console) error { return errReported }

type attackCommand struct{}

func (*attackCommand) Run(*console) error { return errReported }
