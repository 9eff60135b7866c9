//go:build linux

package main

import (
	"context"
	"errors"
)

func (l *lab) bodies(context.Context) error { return errors.ErrUnsupported }
