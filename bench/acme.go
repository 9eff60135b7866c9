package main

import "context"

type acmeOptions struct{}

func (l *lab) acme(context.Context) error { return nil }
