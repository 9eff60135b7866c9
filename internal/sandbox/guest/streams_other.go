//go:build !linux

package guest

import (
	"io"
	"os"
)

func streams() (io.Reader, io.Writer) { return os.Stdin, os.Stdout }
