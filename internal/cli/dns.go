package cli

import "errors"

type dnsCommand struct{}

func (*dnsCommand) Run(*console) error { return errors.ErrUnsupported }
