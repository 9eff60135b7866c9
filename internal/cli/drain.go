package cli

import "errors"

type drainCommand struct{}

func (*drainCommand) Run(*console) error { return errors.ErrUnsupported }
