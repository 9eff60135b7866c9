//go:build linux

package main

import (
	"context"
	"errors"
)

func (l *lab) crs(context.Context) error { return errors.ErrUnsupported }
