//go:build !linux

package cli

import "errors"

var errNeedsLinux = errors.New("the edge runs only on Linux; the other commands work here, against an edge elsewhere")

func (*runCommand) Run(*console) error { return errNeedsLinux }

func (*controlCommand) Run(*console) error { return errNeedsLinux }

func (*nodeCommand) Run(*console) error { return errNeedsLinux }

func (*roleCommand) Run(*console) error { return errNeedsLinux }

func (*traceFlags) checkTracing() error { return nil }
