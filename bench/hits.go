package main

import "context"

type cacheOptions struct{}

func (l *lab) hits(context.Context) error { return nil }
