package main

import "context"

type purgeOptions struct{}

func (l *lab) purge(context.Context) error { return nil }
