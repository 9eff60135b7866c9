package main

import "context"

func (l *lab) collapse(context.Context) error { return nil }
