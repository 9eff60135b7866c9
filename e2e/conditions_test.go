package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// conditionsGeoIP writes a database in which 192.0.2.0/24 is in Sweden.
func conditionsGeoIP(t *testing.T) string {
	return writeGeoIP(t, map[string]string{"192.0.2.0/24": "SE"})
}

// writeGeoIP writes a database that has a country for each range.
func writeGeoIP(t *testing.T, countries map[string]string) string {
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: "Country", IncludeReservedNetworks: true})
	testkit.Check(t, err)
	for addresses, country := range countries {
		_, network, _ := net.ParseCIDR(addresses)
		testkit.Check(t, tree.Insert(network, mmdbtype.Map{"country": mmdbtype.Map{"iso_code": mmdbtype.String(country)}}))
	}
	var data bytes.Buffer
	_, err = tree.WriteTo(&data)
	testkit.Check(t, err)
	path := filepath.Join(t.TempDir(), "countries.mmdb")
	testkit.Check(t, os.WriteFile(path, data.Bytes(), 0o600))
	return path
}

func TestConditionsSeeRealRequests(t *testing.T) {
	t.Parallel()
	// Each holds for the second request below, and not for the first.
	conditions := []string{
		`field: path, begins_with: admin/`, `field: file_name, equals: a b.php`, `field: file_extension, regex: '^ph.$'`,
		`field: url, wildcard: "https://*/%61dmin/*"`, `field: query, contains: "Q=A B", transform: [url_decode, uppercase]`,
		`field: query_param, name: q, equals: a b`, `field: header, name: content-length, equals: 9`, `field: cookie, name: id, exists: true`,
		`field: post_arg, name: user, ends_with: "@"`, `field: body, length_greater_than: 0`, `field: host, equals: b.test`,
		`field: method, equals: get, not: true`, `field: scheme, equals: HTTPS`, `field: http_version, equals: 2`,
		`field: tls_version, equals: TLSv1.3`, `field: client_ip, in_cidr: 192.0.2.0/24`, `field: country, equals: se`, `field: device, equals: Mobile`,
		`field: client_ip, in_set: [office, feed]`, `field: bot, equals: bad`, `field: bot_name, equals: Googlebot`, `field: body_size, larger_than: 8`,
	}
	text := "name: conditions\naddress_sets: {office: [10.0.0.0/8], feed: {list: \"192.0.2.4/30 ; SBL1\"}}\n" +
		"domains: [a.test, b.test]\nroutes: {respond: {}, rule_sets: s}\nrule_sets:\n s:\n" +
		`  - then: {response_header: {set: Seen, value: "{client_ip} {socket_ip} {geo_country} {server_port} {http_version} {ssl_protocol}"}}` + "\n"
	for i, condition := range conditions {
		text += fmt.Sprintf("  - {when: {%s}, then: {response_header: {add: Held, value: %d}}}\n", condition, i)
	}
	e := startEdge(t, text, "--geoip", conditionsGeoIP(t), "--trusted-proxies", "127.0.0.1")
	port := func(address string) string { return address[strings.LastIndex(address, ":")+1:] }

	plain := e.get("http://a.test/Admin/")
	checkSame(t, "the conditions that hold", fmt.Sprint(plain.Header["Held"]), "[]")
	checkSame(t, "the variables", plain.Header.Get("Seen"), "127.0.0.1 127.0.0.1 ZZ "+port(e.HTTP)+" HTTP/1.1")

	request, err := http.NewRequest(http.MethodPost, "https://b.test//x/../%61dmin/a%20b.php?q=1&q=a+b", strings.NewReader("user=a%40"))
	testkit.Check(t, err)
	request.Header = http.Header{
		"Content-Type": {"application/x-www-form-urlencoded"}, "Cookie": {"a=1; id="}, "User-Agent": {"Mozilla/5.0 (iPhone; Googlebot/2.1)"},
		"X-Forwarded-For": {"10.9.9.9, 192.0.2.7"},
	}
	response, err := e.client(true).Do(request)
	full := readReply(t, response, err)
	for i, condition := range conditions {
		if !slices.Contains(full.Header["Held"], fmt.Sprint(i)) {
			t.Errorf("%s does not hold", condition)
		}
	}
	checkSame(t, "the variables", full.Header.Get("Seen"), "192.0.2.7 127.0.0.1 SE "+port(e.HTTPS)+" HTTP/2.0 TLSv1.3")

	for h2, url := range map[bool]string{false: "http://a.test/", true: "https://a.test/"} {
		response, err = e.client(h2).Post(url, "text/plain", io.MultiReader(strings.NewReader("x")))
		if held := readReply(t, response, err).Header["Held"]; !slices.Contains(held, fmt.Sprint(len(conditions)-1)) {
			t.Errorf("%s: a body of undeclared length is under the size", url)
		}
	}
}
