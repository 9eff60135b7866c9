//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strconv"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// scattered returns the nth of some addresses that are spread over 32.0.0.0/3. Its last bit is odd's.
func scattered(n int, odd byte) netip.Addr {
	bits := uint32(n) * 0x9e3779b1
	return netip.AddrFrom4([4]byte{32 | byte(bits>>27), byte(bits >> 19), byte(bits >> 11), byte(bits>>3)&^1 | odd})
}

// soundFile returns a file that blocks none of the load's requests.
func (f *dataFleet) soundFile(kind wire.DataKind) ([]byte, error) {
	var file bytes.Buffer
	switch kind {
	case wire.GeoIP:
		tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: "Bench-Country", Description: map[string]string{"en": "Scattered networks"}})
		for i := 0; i <= f.Listed/10 && err == nil; i++ {
			mask, country := net.CIDRMask(24, 32), []mmdbtype.String{"SE", "JP", "BR"}[i%3]
			network := &net.IPNet{IP: net.IP(scattered(i, 0).AsSlice()).Mask(mask), Mask: mask}
			err = tree.Insert(network, mmdbtype.Map{"country": mmdbtype.Map{"iso_code": country}})
		}
		if err == nil {
			_, err = tree.WriteTo(&file)
		}
		return file.Bytes(), err
	case wire.Reputation:
		for i := range f.Listed {
			fmt.Fprintln(&file, scattered(i, 0))
		}
	case wire.Bots:
		file.WriteString("good searcher: ExampleSearch\n192.0.2.0/24\nbad prober: ExampleProber\n")
	case wire.Rules:
		file.WriteString(`SecRule REQUEST_URI "@beginsWith /.env" "id:10002,phase:1,deny"`)
	}
	return file.Bytes(), nil
}

// sharedList measures a node with the reputation list, and after it has been taken away.
func (f *dataFleet) sharedList(ctx context.Context) error {
	node, columns := f.nodes[0], []string{"With the list", "Without"}
	results := newTable(fmt.Sprintf("A node's memory, with a reputation list of %s addresses", comma(f.Listed)), columns)
	defer results.print()
	for i, column := range columns {
		if i > 0 {
			if err := f.control.command(ctx, "data", "rollback", "reputation", "--to", "0"); err != nil {
				return err
			}
		}
		// Many clients, so that each worker reads all over the list.
		err := inParallel(ctx, f.Listed/100, guardedTenants, func(n int) error {
			_, err := f.visit(ctx, node, f.tenants[n%len(f.tenants)], n)
			return err
		})
		if err != nil {
			return err
		}
		memory, err := node.restingMemory(ctx)
		if err != nil {
			return err
		}
		results.record(row{"The whole node (PSS)", ""}, column, mebibytes(memory.total))
		if i == 0 {
			m, err := mappingsOf(node, wire.Reputation)
			if err != nil {
				return err
			}
			results.record(row{"The compiled list", ""}, column, mebibytes(m.size))
			results.record(row{"Processes that map it, and their RSS of it", ""}, column, comma(m.processes)+", "+mebibytes(m.rss))
			results.record(row{"Their PSS of it", "one copy"}, column, mebibytes(m.pss))
		}
	}
	return nil
}

// mappings is what a node's processes have of one file, in bytes.
type mappings struct {
	processes      int
	size, rss, pss float64
}

func mappingsOf(node *server, kind wire.DataKind) (m mappings, err error) {
	mapping := regexp.MustCompile(`/node/data/` + string(kind) + `\S*\nSize: +(\d+) kB\n(?s:.*?)Rss: +(\d+) kB\nPss: +(\d+) kB`)
	for _, pid := range node.tree() {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps", pid))
		if err != nil {
			return m, err
		}
		found := mapping.FindAllSubmatch(text, -1)
		m.processes += min(len(found), 1)
		for _, fields := range found {
			bytesOf := func(i int) float64 {
				kib, _ := strconv.ParseFloat(string(fields[i]), 64) // They are digits.
				return kib * 1024
			}
			m.size, m.rss, m.pss = max(m.size, bytesOf(1)), m.rss+bytesOf(2), m.pss+bytesOf(3)
		}
	}
	if m.processes == 0 {
		return m, fmt.Errorf("no process of %s has mapped the %s file", node.name, kind)
	}
	return m, nil
}
