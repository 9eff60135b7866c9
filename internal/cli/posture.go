package cli

import "errors"

type postureCommand struct{}

func (*postureCommand) Run(*console) error { return errors.ErrUnsupported }
