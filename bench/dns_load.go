//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

// benchSubnet is the client subnet option for 192.0.2.0/24, as dnsperf takes it.
const benchSubnet = "8:00011800c00002"

// verifyAnswer returns the size of a server's reply, which must have every node's address and no other record.
func verifyAnswer(ctx context.Context, address, name string, subnet bool) (int, error) {
	question := new(dns.Msg).SetQuestion(name, dns.TypeA).SetEdns0(1232, false)
	if opt := question.IsEdns0(); subnet {
		opt.Option = append(opt.Option, &dns.EDNS0_SUBNET{Code: dns.EDNS0SUBNET, Family: 1, SourceNetmask: 24, Address: net.IPv4(192, 0, 2, 0)})
	}
	reply, err := dns.ExchangeContext(ctx, question, address)
	if err != nil {
		return 0, err
	}
	var got []string
	for _, record := range reply.Answer {
		got = append(got, strings.TrimPrefix(record.String(), name+"\t5\tIN\tA\t"))
	}
	if slices.Sort(got); !reply.Authoritative || !slices.Equal(got, nodeAddresses()) || len(reply.Ns) != 0 || len(reply.Extra) != 1 {
		return 0, fmt.Errorf("the answer is wrong:\n%v", reply)
	}
	reply.Compress = true
	return reply.Len(), nil
}

// dnsperf is the generator of queries.
type dnsperf struct {
	prefix            []string
	names             string
	seconds, inFlight int
}

// run returns the number of answers, each of which should have size bytes.
func (d dnsperf) run(ctx context.Context, address string, c dnsCase, size int) (int, error) {
	host, port, _ := net.SplitHostPort(address)
	argv := slices.Concat(d.prefix, []string{"dnsperf", "-s", host, "-p", port, "-a", host, "-d", d.names, "-e", "-l", strconv.Itoa(d.seconds), "-q", strconv.Itoa(d.inFlight)})
	if c.subnet {
		argv = append(argv, "-E", benchSubnet)
	}
	if c.rate > 0 {
		argv = append(argv, "-Q", strconv.Itoa(c.rate))
	}
	report, err := output(ctx, argv...)
	if err != nil {
		return 0, err
	}
	return parseDnsperf(report, size)
}

// parseDnsperf refuses any loss, any other code, and a mean size that shows a short answer.
func parseDnsperf(report string, size int) (int, error) {
	found := regexp.MustCompile(`(?s)Queries lost: +0 .*Response codes: +NOERROR ([1-9]\d*) \(100.00%\)\n.*, response (\d+)\n`).FindStringSubmatch(report)
	if found == nil || found[2] != strconv.Itoa(size) {
		return 0, fmt.Errorf("not every query got an answer of %d bytes:\n%s", size, report)
	}
	return strconv.Atoi(found[1])
}
