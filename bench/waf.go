//go:build linux

package main

import (
	"context"
	"errors"
)

func (l *lab) waf(context.Context) error { return errors.ErrUnsupported }
