package main

import "context"

func (l *lab) standards(context.Context) error { return nil }
