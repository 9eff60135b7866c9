package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func parseDNS(flags string) (*dnsCommand, error) {
	command := new(dnsCommand)
	_, err := kong.Must(command).Parse(strings.Fields("--control 127.0.0.1:8070 --domain edge.test " + flags))
	return command, err
}

func TestDNSFlagsAreTakenAsUsersWriteThem(t *testing.T) {
	d, err := parseDNS("--domain Edge.TEST. --ttl 30 --standby-share 5 --hostmaster Ops@Example.com --listen 0.0.0.0:53,[::]:53,[::1]:54 " +
		"--ns NS1.edge.test.=192.0.2.53,ns.example.net --ns ns1.edge.test=[2001:db8::53]")
	if err != nil {
		t.Fatal(err)
	}
	zone, _ := d.zone(nil)
	const want = "{edge.test 30s [{ns1.edge.test [192.0.2.53 2001:db8::53]} {ns.example.net []}] Ops@example.com} 0.05 [:53 [::1]:54]"
	if got := fmt.Sprint(zone, d.StandbyShare, d.distinctListens()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestDNSRefusesWrongUsage(t *testing.T) {
	for flags, want := range map[string]string{
		"--domain *.edge.test":         "not a domain name",
		"--domain 192.0.2.1":           "not a domain name",
		"--listen 53":                  "write HOST:PORT",
		"--ttl 0":                      "from 1s to 1h",
		"--ttl 1500ms":                 "whole seconds",
		"--standby-share 0.02":         "could mean 2% or 0.02%",
		"--standby-share NaN":          "from 0% to 100%",
		"--ns ns1.edge.test":           "needs its address",
		"--ns edge.test=192.0.2.1":     "the zone itself",
		"--ns a.test=192.0.2.1:53":     "not a server's IP address",
		"--hostmaster hostmaster.test": "not a mail address",
		"--rate-limit=-1":              "from 0",
		"--name a/b":                   "one word",
	} {
		if _, err := parseDNS(flags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}
