//go:build linux

package main

import (
	"context"
	"errors"
)

func (l *lab) data(context.Context) error { return errors.ErrUnsupported }
