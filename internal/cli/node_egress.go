package cli

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// maxEgressBits makes the most addresses in --egress-ip 256.
const maxEgressBits = 8

func checkEgressIPs(ranges []netip.Prefix) error {
	total := 0
	for i, prefix := range ranges {
		address := prefix.Addr()
		switch total += 1 << min(address.BitLen()-prefix.Bits(), maxEgressBits+1); {
		case total > 1<<maxEgressBits:
			return fmt.Errorf("--egress-ip can have %d addresses in all; narrow %s", 1<<maxEgressBits, prefix)
		case !address.IsGlobalUnicast() && !address.IsLoopback() || address.Is4In6():
			return fmt.Errorf("--egress-ip cannot have %s; use unicast addresses that are not link-local, and write IPv4 ones plainly", address)
		case slices.ContainsFunc(ranges[:i], prefix.Overlaps):
			return fmt.Errorf("--egress-ip has %s twice; remove one", address)
		}
	}
	return nil
}

func rangeTexts(ranges []netip.Prefix) (texts []string) {
	for _, prefix := range ranges {
		texts = append(texts, prefix.String())
	}
	return texts
}

func printEgressIPs(con *console, node string, ranges []string) {
	if len(ranges) > 0 {
		con.printf("Node %s reaches origins from %s", node, strings.Join(ranges, ", "))
	}
}
