//go:build linux

package main

import (
	"context"
	"errors"
)

func (l *lab) addresses(context.Context) error { return errors.ErrUnsupported }
