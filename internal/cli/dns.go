package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/match/geo"
)

const (
	defaultRateLimit, maxRateLimit = 5000, 1_000_000
	maxAnswerTTL                   = time.Hour
)

type dnsCommand struct {
	Control addresses       `required:"" placeholder:"URL" help:"Control's admin address. Separate several controls with commas."`
	Domain  domainName      `required:"" placeholder:"ZONE" help:"The zone that tenants' domains point to, such as edge.example.com."`
	Listen  []listenAddress `default:":53" placeholder:"ADDR" help:"Where to answer, over UDP and TCP (default ${default}). Separate several with commas."`
	Data    string          `default:"./bulkhead-data" placeholder:"DIR" help:"Where the copy of the fleet is kept (default ${default})."`
	CA      string          `name:"ca" placeholder:"FILE" help:"The certificates to trust at control (default: the system's, and DATA/control-ca.pem)."`
	Name    string          `placeholder:"NAME" help:"The server's name at control (default: the machine's, with a suffix)."`
	Health  listenAddress   `placeholder:"ADDR" help:"Where to serve /healthz, /readyz and /metrics."`

	NS         []nameServer `name:"ns" placeholder:"NAME[=IP]" help:"The zone's name servers, as its parent lists them. One in the zone needs its address (default: a.ns.ZONE, at this server's)."`
	Hostmaster mailAddress  `placeholder:"EMAIL" help:"The contact in the zone's SOA record (default hostmaster@ZONE)."`
	RateLimit  *int         `placeholder:"N" help:"Answers a second over UDP to one network, past which it is told to use TCP; 0 for no limit (default 5000, and none for loopback)."`

	TTL          seconds    `name:"ttl" default:"5s" placeholder:"DURATION" help:"How long clients may keep an answer (default ${default})."`
	Site         string     `placeholder:"NAME" help:"The site that this server is in, which is nearest to clients of whom nothing is known."`
	StandbyShare percentage `default:"2%" placeholder:"PERCENT" help:"The part of critical tenants' answers that name the standby fleet while all is well (default ${default})."`
	GeoIP        string     `name:"geoip" type:"existingfile" placeholder:"FILE" help:"A MaxMind database (mmdb) of countries or cities, to find clients' nearest sites."`
}

// Validate is called by kong, which reports its errors as wrong usage.
func (d *dnsCommand) Validate() error {
	if d.GeoIP != "" {
		if err := geo.Check(d.GeoIP); err != nil {
			return fmt.Errorf("--geoip %s %w", d.GeoIP, err)
		}
	}
	switch ttl := time.Duration(d.TTL); {
	case d.Domain == "":
		return errors.New("--domain needs the zone that tenants' domains point to, such as edge.example.com")
	case len(d.Listen) == 0 || slices.Contains(d.Listen, ""):
		return errors.New("--listen needs an address, such as :53")
	case ttl < time.Second || ttl > maxAnswerTTL || ttl%time.Second != 0:
		return errors.New("--ttl must be whole seconds, from 1s to 1h")
	case d.RateLimit != nil && (*d.RateLimit < 0 || *d.RateLimit > maxRateLimit):
		return fmt.Errorf("--rate-limit must be from 0, which is no limit, to %d", maxRateLimit)
	}
	_, controlErr := d.Control.controlURLs()
	_, zoneErr := d.zone(nil)
	return cmp.Or(controlErr, zoneErr, checkNodeName(cmp.Or(d.Name, "default")))
}

// distinctListens takes 0.0.0.0:53 and [::]:53 as one, since a listener on either has both.
func (d *dnsCommand) distinctListens() (list []string) {
	for _, given := range d.Listen {
		address := string(given)
		if parsed, err := netip.ParseAddrPort(address); err == nil && parsed.Addr().IsUnspecified() {
			address = fmt.Sprint(":", parsed.Port())
		}
		if !slices.Contains(list, address) {
			list = append(list, address)
		}
	}
	return list
}

// seconds is a duration that may be a bare number, as TTLs are in zone files.
type seconds time.Duration

func (s *seconds) UnmarshalText(text []byte) error {
	duration, err := time.ParseDuration(string(text))
	if count, bare := strconv.ParseUint(string(text), 10, 32); bare == nil {
		duration = time.Duration(count) * time.Second
	} else if err != nil {
		return fmt.Errorf("%q is not a duration; write one such as 5s", text)
	}
	*s = seconds(duration)
	return nil
}

// percentage is a flag that holds a part of one.
type percentage float64

func (p *percentage) UnmarshalText(text []byte) error {
	number, marked := strings.CutSuffix(string(text), "%")
	percent, err := strconv.ParseFloat(number, 64)
	if valid := err == nil && percent >= 0 && percent <= 100; !valid {
		return fmt.Errorf("%q is not a share; write one from 0%% to 100%%", text)
	}
	if !marked && percent > 0 && percent < 1 {
		return fmt.Errorf("%q could mean %.6g%% or %.6g%%; write one of those", text, 100*percent, percent)
	}
	*p = percentage(percent / 100)
	return nil
}
