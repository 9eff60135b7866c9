//go:build !linux

package cli

func (*dnsCommand) Run(*console) error { return errNeedsLinux }
