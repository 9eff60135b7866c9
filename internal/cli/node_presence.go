package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// presenceFlags are those by which `bulkhead dns` steers clients to a node.
type presenceFlags struct {
	PublicIP addresses `name:"public-ip" placeholder:"IP" help:"The address at which clients reach the node. Separate several, such as one of each family, with commas."`
	Probe    addresses `placeholder:"IP:PORT" help:"Where DNS servers probe its plain HTTP port (default: that port at the public address)."`
	Location string    `placeholder:"LAT,LON" help:"Where it is on the globe, in degrees."`
	Serves   addresses `placeholder:"CIDR|COUNTRY" help:"The address ranges and two-letter countries whose clients are nearest to its site."`
	Capacity int       `placeholder:"N" help:"The requests a second that it can serve. Past that, DNS sends clients elsewhere (default: by its CPU)."`
}

const (
	maxPublicIPs = 4
	maxProbes    = 4
	maxServes    = 256
	maxCapacity  = 100_000_000
)

func (a addresses) list() []string {
	return strings.FieldsFunc(string(a), func(r rune) bool { return r == ',' })
}

func (f *presenceFlags) presence() (p wire.Presence, err error) {
	if p.Capacity = f.Capacity; f.Capacity < 0 || f.Capacity > maxCapacity {
		return p, fmt.Errorf("--capacity must be a number of requests a second, up to %d", maxCapacity)
	}
	if p.Endpoints, err = f.endpoints(); err != nil {
		return p, err
	}
	if p.Location, err = parseLocation(f.Location); err != nil {
		return p, err
	}
	p.Serves, err = parseServes(f.Serves.list())
	return p, cmp.Or(err, p.Check())
}

// endpoints gives each public address the probes of its family, or all if it has none.
func (f *presenceFlags) endpoints() (list []wire.Endpoint, err error) {
	public, probes := f.PublicIP.list(), f.Probe.list()
	switch {
	case len(public) > maxPublicIPs || len(probes) > maxProbes:
		return nil, fmt.Errorf("--public-ip takes %d addresses at most, and --probe %d", maxPublicIPs, maxProbes)
	case len(public) == 0 && len(probes) > 0:
		return nil, errors.New("--probe needs --public-ip, the address that DNS is to give out")
	}
	byFamily := map[bool][]string{}
	for i, text := range probes {
		host, port, _ := net.SplitHostPort(text) // so that [$(POD_IP)]:8080 serves for both families
		probes[i] = net.JoinHostPort(host, port)
		target, err := netip.ParseAddrPort(probes[i])
		if err != nil || target.Port() == 0 {
			return nil, fmt.Errorf("--probe must be an IP address and a port, such as 192.0.2.7:80, and not %q", text)
		}
		byFamily[target.Addr().Is4()] = append(byFamily[target.Addr().Is4()], probes[i])
	}
	for _, text := range public {
		address, err := netip.ParseAddr(text)
		if err != nil || address.Zone() != "" {
			return nil, fmt.Errorf("--public-ip must be an IP address, such as 192.0.2.7, and not %q", text)
		}
		endpoint := wire.Endpoint{IP: address.Unmap().String(), Probe: byFamily[address.Unmap().Is4()]}
		if endpoint.Probe == nil {
			endpoint.Probe = probes
		}
		if !slices.ContainsFunc(list, func(e wire.Endpoint) bool { return e.IP == endpoint.IP }) {
			list = append(list, endpoint)
		}
	}
	return list, nil
}

func parseLocation(text string) (location *wire.Location, err error) {
	if text == "" {
		return location, nil
	}
	first, second, _ := strings.Cut(text, ",")
	latitude, latitudeErr := strconv.ParseFloat(strings.TrimSpace(first), 64)
	longitude, longitudeErr := strconv.ParseFloat(strings.TrimSpace(second), 64)
	if onGlobe := math.Abs(latitude) <= 90 && math.Abs(longitude) <= 180; latitudeErr != nil || longitudeErr != nil || !onGlobe {
		return nil, fmt.Errorf("--location must be a latitude and a longitude in degrees, such as 52.37,4.90, and not %q", text)
	}
	return &wire.Location{Latitude: latitude, Longitude: longitude}, nil
}

func parseServes(items []string) ([]string, error) {
	if len(items) > maxServes {
		return nil, fmt.Errorf("--serves takes %d ranges and countries at most; join ranges, or use --location", maxServes)
	}
	for i, item := range items {
		if prefix, err := parsePrefix(item); err == nil {
			items[i] = prefix.String()
		} else if items[i] = strings.ToUpper(item); len(item) != 2 || strings.Trim(items[i], "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "" {
			return nil, fmt.Errorf("--serves takes address ranges and two-letter countries, such as 10.0.0.0/8 and NL, and not %q", item)
		}
	}
	return items, nil
}
