//go:build !linux

package cli

func (*drillCommand) Run(*console) error { return errNeedsLinux }

func (*attackCommand) Run(*console) error { return errNeedsLinux }

func drillChoices() []choice { return nil }

func variantChoices() []choice { return nil }
