package store

import (
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Bearing is a change to what DNS servers are told of nodes and texts. Nonce tells apart two
// with one sequence number, which a database that went back in time can give.
type Bearing struct {
	Seq   uint64
	Nonce string
}

// Bearing returns the latest.
func (tx *Tx) Bearing() (t Bearing, err error) {
	_, err = tx.row(`SELECT seq, nonce FROM steering`, nil, &t.Seq, &t.Nonce)
	return t, err
}

// Steer begins a Bearing, which wakes the DNS servers, and returns its sequence number.
func (tx *Tx) Steer() (seq uint64, err error) {
	seq = tx.Stir()
	return seq, tx.exec(`UPDATE steering SET seq = $1, nonce = $2`, seq, rand.Text())
}

// DNSRequest is what is kept of a DNS server's latest request.
type DNSRequest struct {
	Server string
	State  wire.SteeringState
	// Expires is when the server counts as dead.
	Heard, Expires time.Time
	// Seq is that of the Bearing by which it answers.
	Seq uint64
}

// SaveDNSRequest replaces a server's. Servers that have long been silent go, and those
// silent for longest past the limit.
func (tx *Tx) SaveDNSRequest(r DNSRequest) error {
	body, err := json.Marshal(r.State)
	if err != nil {
		return err
	}
	err = tx.exec(`INSERT INTO dns_servers VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (name) DO UPDATE SET domain = $2, heard = $3, expires = $4, seq = $5, body = $6`,
		r.Server, r.State.Domain, r.Heard.UnixMilli(), r.Expires.UnixMilli(), r.Seq, string(body))
	if err != nil {
		return err
	}
	return tx.exec(`DELETE FROM dns_servers WHERE heard < $1 OR name NOT IN (SELECT name FROM dns_servers ORDER BY heard DESC, name LIMIT $2)`,
		r.Heard.Add(-wire.DNSServerKept).UnixMilli(), wire.MaxDNSServers)
}

// ExpireDNSRequest brings forward the end of a request, unless a later one has replaced it.
func (tx *Tx) ExpireDNSRequest(r DNSRequest, expires time.Time) error {
	return tx.exec(`UPDATE dns_servers SET expires = $1 WHERE name = $2 AND heard = $3`, expires.UnixMilli(), r.Server, r.Heard.UnixMilli())
}

// RemoveDNSServer forgets one.
func (tx *Tx) RemoveDNSServer(name string) error {
	return tx.exec(`DELETE FROM dns_servers WHERE name = $1`, name)
}

// DNSServers lists them as they stand at now, in order of name.
func (tx *Tx) DNSServers(now time.Time) (list []wire.DNSServer, err error) {
	var (
		server         wire.DNSServer
		heard, expires int64
		body           string
	)
	err = tx.rows(`SELECT name, heard, expires, seq, body FROM dns_servers WHERE heard >= $1 ORDER BY name`,
		[]any{now.Add(-wire.DNSServerKept).UnixMilli()}, []any{&server.Name, &heard, &expires, &server.Applied, &body}, func() error {
			server.Heard, server.Live = time.UnixMilli(heard).UTC(), now.UnixMilli() <= expires
			list = append(list, server)
			return json.Unmarshal([]byte(body), &list[len(list)-1].SteeringState)
		})
	return list, err
}

// Zones lists those that the DNS servers serve, in order.
func (tx *Tx) Zones(now time.Time) (zones []string, err error) {
	var zone string
	err = tx.rows(`SELECT DISTINCT domain FROM dns_servers WHERE heard >= $1 ORDER BY domain`,
		[]any{now.Add(-wire.DNSServerKept).UnixMilli()}, []any{&zone}, func() error {
			zones = append(zones, zone)
			return nil
		})
	return zones, err
}

// DNSUptake counts the live DNS servers of a zone, and those of them that have the Bearing at seq.
func (tx *Tx) DNSUptake(zone string, seq uint64, now time.Time) (live, have int, err error) {
	_, err = tx.row(`SELECT COUNT(*), COUNT(CASE WHEN seq >= $1 THEN 1 END) FROM dns_servers WHERE domain = $2 AND expires >= $3`,
		[]any{seq, zone, now.UnixMilli()}, &live, &have)
	return live, have, err
}
