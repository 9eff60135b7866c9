package main

import "context"

func (l *lab) large(context.Context) error { return nil }
