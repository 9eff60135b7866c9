//go:build !linux

package cli

func (*drillCommand) Run(*console) error { return errNeedsLinux }

func (*attackCommand) Run(*console) error { return errNeedsLinux }
