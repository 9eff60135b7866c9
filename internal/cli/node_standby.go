package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// standbyFlags are those of `node` alone: the node of `run` is the fleet that standby backs up.
type standbyFlags struct {
	Standby standbyDelay `placeholder:"DELAY" help:"Serve only critical tenants, as they were this long ago (24h if no delay is given)."`
}

// standbyDelay is zero on an ordinary node.
type standbyDelay time.Duration

// Decode takes the flag's value, unless another flag or nothing follows.
func (d *standbyDelay) Decode(ctx *kong.DecodeContext) error {
	next := ctx.Scan.Peek()
	if next.IsEOL() || next.Type != kong.FlagValueToken && strings.HasPrefix(next.String(), "--") {
		*d = standbyDelay(wire.DefaultStandby)
		return nil
	}
	text := fmt.Sprint(ctx.Scan.Pop().Value)
	delay, err := time.ParseDuration(strings.TrimSpace(text))
	switch word := strings.ToLower(strings.TrimSpace(text)); {
	case word == "true":
		delay = wire.DefaultStandby
	case word == "false", word == "":
	case err != nil || delay < time.Millisecond || delay > wire.MaxStandby:
		return fmt.Errorf("%q is not a delay from 1ms to %s; write one such as 24h or 90m, or leave the flag out for an ordinary node", text, shortDuration(wire.MaxStandby))
	}
	*d = standbyDelay(delay.Truncate(time.Millisecond))
	return nil
}

// shortDuration writes 24h for 24h0m0s.
func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
