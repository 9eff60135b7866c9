//go:build linux

package main

import (
	"context"
	"errors"
)

func (l *lab) protected(context.Context) error { return errors.ErrUnsupported }
