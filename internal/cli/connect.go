package cli

import "errors"

type connectCommand struct{}

func (*connectCommand) Run(*console) error { return errors.ErrUnsupported }
