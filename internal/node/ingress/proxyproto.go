package ingress

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
	"strconv"
	"strings"
)

const (
	proxyV1      = "PROXY "
	proxyV2      = "\r\n\r\n\x00\r\nQUIT\n"
	maxProxyV1   = 107
	maxProxyV2   = 16 << 10
	proxyV2Fixed = 16
)

var errBadProxy = errors.New("malformed PROXY protocol header")

// parseProxy reads the PROXY protocol header that data starts with, in version 1
// or 2. A size of zero means that more data is needed. client is zero where the
// header names none, as on a load balancer's own health check.
func parseProxy(data []byte) (size int, client netip.AddrPort, err error) {
	switch {
	case starts(data, proxyV1):
		return parseProxyV1(data)
	case starts(data, proxyV2):
		return parseProxyV2(data)
	}
	return 0, client, errBadProxy
}

// starts reports whether data agrees with prefix as far as both go.
func starts(data []byte, prefix string) bool {
	n := min(len(data), len(prefix))
	return string(data[:n]) == prefix[:n]
}

func parseProxyV1(data []byte) (size int, client netip.AddrPort, err error) {
	end := bytes.IndexByte(data[:min(len(data), maxProxyV1)], '\n')
	if end < 0 && len(data) < maxProxyV1 {
		return 0, client, nil
	}
	if end < 0 || data[end-1] != '\r' {
		return 0, client, errBadProxy
	}
	fields := strings.Split(string(data[len(proxyV1):end-1]), " ")
	if fields[0] == "UNKNOWN" {
		return end + 1, client, nil
	}
	if len(fields) != 5 || fields[0] != "TCP4" && fields[0] != "TCP6" {
		return 0, client, errBadProxy
	}
	var ends [2]netip.AddrPort
	for i := range ends {
		address, addressErr := netip.ParseAddr(fields[1+i])
		port, portErr := strconv.ParseUint(fields[3+i], 10, 16)
		if addressErr != nil || portErr != nil || address.Zone() != "" || address.Is4() != (fields[0] == "TCP4") {
			return 0, client, errBadProxy
		}
		ends[i] = netip.AddrPortFrom(address.Unmap(), uint16(port))
	}
	return end + 1, ends[0], nil
}

func parseProxyV2(data []byte) (size int, client netip.AddrPort, err error) {
	if len(data) < proxyV2Fixed {
		return 0, client, nil
	}
	const local, proxy = 0x20, 0x21
	command, family := data[12], data[13]
	size = proxyV2Fixed + int(binary.BigEndian.Uint16(data[14:]))
	if command != local && command != proxy || size > maxProxyV2 {
		return 0, client, errBadProxy
	}
	if len(data) < size {
		return 0, client, nil
	}
	var width int
	switch {
	case command == local:
		return size, client, nil
	case family == 0x11: // TCP over IPv4
		width = 4
	case family == 0x21: // TCP over IPv6
		width = 16
	case family>>4 <= 3 && family&0xf <= 2: // defined, but no address of ours
		return size, client, nil
	}
	block := data[proxyV2Fixed:size]
	if width == 0 || len(block) < 2*width+4 {
		return 0, client, errBadProxy
	}
	address, _ := netip.AddrFromSlice(block[:width])
	return size, netip.AddrPortFrom(address.Unmap(), binary.BigEndian.Uint16(block[2*width:])), nil
}
