package main

import "context"

func (l *lab) rules(context.Context) error { return nil }
